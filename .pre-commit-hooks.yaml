# Each hook finds the change for itself: pre-commit passes no deleted path, and would split a list of files.
# Each is verbose, since a pass can carry a notice of what could not be checked.
- id: konstruct-gate
  name: Konstruct gate
  description: Fails a change that breaks a column, or alters an approved or pinned meaning.
  entry: konstruct hook gate
  language: python
  pass_filenames: false
  always_run: true
  verbose: true
  stages: [pre-commit, pre-merge-commit, pre-push, manual]
  minimum_pre_commit_version: 3.2.0
- id: konstruct-diff
  name: Konstruct diff
  description: Shows the formulas and rows that a change alters, and what to rebuild. It fails nothing.
  entry: konstruct hook diff
  language: python
  pass_filenames: false
  always_run: true
  verbose: true
  stages: [pre-commit, pre-merge-commit, pre-push, manual]
  minimum_pre_commit_version: 3.2.0
- id: konstruct-lock-check
  name: Konstruct lock check
  description: Fails when a column that konstruct.lock pins has changed its meaning.
  entry: konstruct hook lock-check
  language: python
  pass_filenames: false
  always_run: true
  verbose: true
  stages: [pre-commit, pre-merge-commit, pre-push, manual]
  minimum_pre_commit_version: 3.2.0
- id: konstruct-receipts-check
  name: Konstruct receipts check
  description: Fails a change that makes a receipt stale, or alters one.
  entry: konstruct hook receipts-check
  language: python
  pass_filenames: false
  always_run: true
  verbose: true
  stages: [pre-commit, pre-merge-commit, pre-push, manual]
  minimum_pre_commit_version: 3.2.0
