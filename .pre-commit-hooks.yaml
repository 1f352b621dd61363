- id: planexec-check
  name: planexec check
  description: Lint Markdown plans against the repository. Calls no model.
  entry: planexec check --static
  language: python
  files: (^|/)plans?/.*\.md$
  require_serial: true
  verbose: true
