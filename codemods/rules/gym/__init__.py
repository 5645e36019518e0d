"""From gym to gymnasium: environments, wrappers and the code that steps them."""
