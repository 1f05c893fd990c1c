# The study's eight methods. Add seeds to tell them apart.
seeds: [0]
corpora:
  finnish_ud:
    train_sizes: [10000]
    methods:
      lstm: ../finnish_ud/lstm.yaml
      variational_lstm: ../finnish_ud/variational_lstm.yaml
      bayesian_lstm: ../finnish_ud/bayesian_lstm.yaml
      st_tau_lstm: ../finnish_ud/st_tau_lstm.yaml
      lstm_ensemble: ../finnish_ud/lstm_ensemble.yaml
      variational_transformer: {config: ../finnish_ud/variational_transformer.yaml, trainer.precision: bf16-mixed}
      sngp_transformer: {config: ../finnish_ud/sngp_transformer.yaml, trainer.precision: bf16-mixed}
      ddu_transformer: {config: ../finnish_ud/ddu_transformer.yaml, trainer.precision: bf16-mixed}
