# The study's eight methods, and the plain transformer as a baseline.
seeds: [0, 1, 2]
corpora:
  clinc_plus:
    train_sizes: [15000]
    methods:
      lstm: ../clinc_plus/lstm.yaml
      variational_lstm: ../clinc_plus/variational_lstm.yaml
      bayesian_lstm: ../clinc_plus/bayesian_lstm.yaml
      st_tau_lstm: ../clinc_plus/st_tau_lstm.yaml
      lstm_ensemble: ../clinc_plus/lstm_ensemble.yaml
      transformer: {config: ../clinc_plus/transformer.yaml, trainer.precision: bf16-mixed}
      variational_transformer: {config: ../clinc_plus/variational_transformer.yaml, trainer.precision: bf16-mixed}
      sngp_transformer: {config: ../clinc_plus/sngp_transformer.yaml, trainer.precision: bf16-mixed}
      ddu_transformer: {config: ../clinc_plus/ddu_transformer.yaml, trainer.precision: bf16-mixed}
