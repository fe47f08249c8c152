"""A report in the forms that people and CI systems read."""
