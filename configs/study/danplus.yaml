# Six seeds are the fewest at which the permutation test can tell eight methods apart.
seeds: [0, 1, 2, 3, 4, 5]
corpora:
  danplus:
    train_sizes: [1000, 2000, 4000]
    methods:
      lstm: ../danplus/lstm.yaml
      variational_lstm: ../danplus/variational_lstm.yaml
      bayesian_lstm: ../danplus/bayesian_lstm.yaml
      st_tau_lstm: ../danplus/st_tau_lstm.yaml
      lstm_ensemble: ../danplus/lstm_ensemble.yaml
      variational_transformer: {config: ../danplus/variational_transformer.yaml, trainer.precision: bf16-mixed}
      sngp_transformer: {config: ../danplus/sngp_transformer.yaml, trainer.precision: bf16-mixed}
      ddu_transformer: {config: ../danplus/ddu_transformer.yaml, trainer.precision: bf16-mixed}
