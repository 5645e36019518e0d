"""Training results: where their keys are, in code that reads them and in Tune's conditions."""
