"""Migrating with the store form, also where the plain form would come first."""

from unittest import mock

from codemods.engine import Phase, pipeline, rules
from tests.support import migrate


def migrate_to_a_store(program, **options):
    others = tuple(rule for rule in rules.all_rules() if rule.phase is not Phase.LIFT_PLAIN)
    with mock.patch.object(pipeline, "all_rules", lambda: others):
        return migrate(program, **options)
