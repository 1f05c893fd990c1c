"""``export``: a checkpoint in, a folder for serving out."""

from uq_nlp.api import export
from uq_nlp.api.new_text import ALLOW_IMPORT
from uq_nlp.api.restoring import stored_data
from uq_nlp.calibration import ConformalOptions
from uq_nlp.calibration.summary import promises
from uq_nlp.checkpoints.checkpoint import Checkpoint
from uq_nlp.cli.options import CommandParser, given_fields
from uq_nlp.report import printing, terminal


def run(command: str, args: list[str]) -> None:
    parser = CommandParser(command)
    add = parser.add_argument
    add("--ckpt_path", required=True, help="A run's checkpoints/best.ckpt.")
    add("--output", required=True, help="A new folder.")
    add("--quantize", action="store_true", help="Compute in int8, and calibrate that model on held-out rows.")
    add("--val_file", "--data.val_file", help="Those rows. Unset: the checkpoint's validation rows.")
    add("--allow_import", nargs="+", default=[], metavar="MODULE", help=ALLOW_IMPORT)
    parser.add_fields(ConformalOptions, "The exported model's defaults. Each is as it was at fit, unless given.")
    options = parser.parse_args(args)
    terminal.quieten_libraries()
    data = None
    if options.val_file:
        data = stored_data(Checkpoint.read(options.ckpt_path), options.allow_import, val_file=options.val_file)
    asked = given_fields(options, ConformalOptions)
    done = export(
        options.ckpt_path, options.output, data, quantize=options.quantize, allow_import=options.allow_import, **asked
    )
    print(f"On made-up texts, the float network's probabilities are within {done.difference:.1g} of the checkpoint's.")
    if done.cost:
        name, before, after = done.cost
        print(f"On the validation rows, {name} is {before:.4f} for the checkpoint, and {after:.4f} in int8.")
    print(done.reveals)
    print(promises(done.calibrator))
    print(f"Next: {printing.command('uq-nlp', 'predict', '--ckpt_path', str(done.folder), '--input')} FILE")
