config: ../danplus/lstm.yaml
overrides:
  data.train_size: 1000
objective: val/task_score
trials: 20
space:
  model.learning_rate: {low: 1.0e-3, high: 2.0e-2, log: true}
  model.dropout: {low: 0.2, high: 0.6}
  model.hidden_size: [128, 192, 256]
