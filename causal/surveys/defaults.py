"""How many pictures a model draws for each setting of the causes, and in how many steps."""

SURVEY_COUNT, SURVEY_STEPS = 100, 24
