"""Migrating with the store form, also where the lifter would come first or the form would not risk it."""

from unittest import mock

from codemods.engine import Phase, pipeline, rules
from codemods.lift.store import hazards
from tests.support import migrate


def migrate_to_a_store(program, **options):
    others = tuple(rule for rule in rules.all_rules() if rule.phase is not Phase.LIFT_PLAIN)
    with (
        mock.patch.object(pipeline, "all_rules", lambda: others),
        mock.patch.object(hazards, "check_hazards"),
    ):
        return migrate(program, **options)
