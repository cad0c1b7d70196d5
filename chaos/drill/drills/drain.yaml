about: Drains each node with a deadline that its tasks cannot meet
steps:
  - {drain: each-node, by: 500ms, for: 3s}
