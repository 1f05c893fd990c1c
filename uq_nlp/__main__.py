"""``python -m uq_nlp`` is the ``uq-nlp`` command."""

from uq_nlp.cli import main

if __name__ == "__main__":
    main()
