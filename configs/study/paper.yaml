# The grid of Ulmer, Frellsen and Hardmeier (2022), with their encoders: 360 runs, for GPUs.
# The transformers have BERT's usual learning rate and epochs. These have not been tuned here.
seeds: [0, 1, 2, 3, 4]
corpora:
  clinc_plus:
    train_sizes: [10000, 12500, 15000]
    methods:
      lstm: ../clinc_plus/lstm.yaml
      variational_lstm: ../clinc_plus/variational_lstm.yaml
      bayesian_lstm: ../clinc_plus/bayesian_lstm.yaml
      st_tau_lstm: ../clinc_plus/st_tau_lstm.yaml
      lstm_ensemble: ../clinc_plus/lstm_ensemble.yaml
      variational_transformer:
        config: ../clinc_plus/variational_transformer.yaml
        model.backbone: google-bert/bert-base-uncased
        model.learning_rate: 5.0e-5
        trainer.max_epochs: 3
      sngp_transformer:
        config: ../clinc_plus/sngp_transformer.yaml
        model.backbone: google-bert/bert-base-uncased
        model.learning_rate: 5.0e-5
        trainer.max_epochs: 3
      ddu_transformer:
        config: ../clinc_plus/ddu_transformer.yaml
        model.backbone: google-bert/bert-base-uncased
        model.learning_rate: 5.0e-5
        trainer.max_epochs: 3
  danplus:
    train_sizes: [1000, 2000, 4000]
    methods:
      lstm: ../danplus/lstm.yaml
      variational_lstm: ../danplus/variational_lstm.yaml
      bayesian_lstm: ../danplus/bayesian_lstm.yaml
      st_tau_lstm: ../danplus/st_tau_lstm.yaml
      lstm_ensemble: ../danplus/lstm_ensemble.yaml
      variational_transformer:
        config: ../danplus/variational_transformer.yaml
        model.backbone: alexanderfalk/danbert-small-cased
        model.learning_rate: 5.0e-5
        model.frozen_layers: 0
        trainer.max_epochs: 3
      sngp_transformer:
        config: ../danplus/sngp_transformer.yaml
        model.backbone: alexanderfalk/danbert-small-cased
        model.learning_rate: 5.0e-5
        model.frozen_layers: 0
        trainer.max_epochs: 3
      ddu_transformer:
        config: ../danplus/ddu_transformer.yaml
        model.backbone: alexanderfalk/danbert-small-cased
        model.learning_rate: 5.0e-5
        model.frozen_layers: 0
        trainer.max_epochs: 3
  finnish_ud:
    train_sizes: [5000, 7500, 10000]
    methods:
      lstm: ../finnish_ud/lstm.yaml
      variational_lstm: ../finnish_ud/variational_lstm.yaml
      bayesian_lstm: ../finnish_ud/bayesian_lstm.yaml
      st_tau_lstm: ../finnish_ud/st_tau_lstm.yaml
      lstm_ensemble: ../finnish_ud/lstm_ensemble.yaml
      variational_transformer:
        config: ../finnish_ud/variational_transformer.yaml
        model.backbone: TurkuNLP/bert-base-finnish-cased-v1
        model.learning_rate: 5.0e-5
        model.frozen_layers: 0
        trainer.max_epochs: 3
      sngp_transformer:
        config: ../finnish_ud/sngp_transformer.yaml
        model.backbone: TurkuNLP/bert-base-finnish-cased-v1
        model.learning_rate: 5.0e-5
        model.frozen_layers: 0
        trainer.max_epochs: 3
      ddu_transformer:
        config: ../finnish_ud/ddu_transformer.yaml
        model.backbone: TurkuNLP/bert-base-finnish-cased-v1
        model.learning_rate: 5.0e-5
        model.frozen_layers: 0
        trainer.max_epochs: 3
