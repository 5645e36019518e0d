- id: tfshim-check
  name: tfshim check
  description: Fail on static-graph TensorFlow 1 and outdated RLlib code.
  entry: tfshim check
  language: python
  # Graphs are judged across files, so the hook looks at the whole project whenever one of these changes.
  pass_filenames: false
  files: (\.(py|ipynb|ya?ml|json|toml)|requirements.*\.txt)$
