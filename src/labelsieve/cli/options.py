"""Options that several commands share."""

from collections.abc import Mapping
from pathlib import Path
from typing import Annotated, Any

from typer import Argument, Context, Option

from labelsieve._utils.cluster import ray_cluster
from labelsieve._utils.errors import InputError
from labelsieve.tasks import DEFAULT_TASK, TASKS

Data = Annotated[
    list[Path],
    Argument(
        metavar="DATA...",
        help="A table (CSV, TSV, Excel, JSON, Parquet, Arrow), or several as one set; or a folder "
        "of images or sounds, of Parquet shards, or from save_to_disk; or an export of Label "
        "Studio or doccano. For tokens, also CoNLL; "
        "for boxes, COCO JSON or a YOLO or Pascal VOC folder; for masks, a folder with images.",
    ),
]
Sheet = Annotated[
    str | None,
    Option(metavar="NAME", help="A workbook's sheet. By default the largest that is visible."),
]
AuditFolder = Annotated[
    Path, Argument(metavar="AUDIT_DIR", help="The folder that an audit was written to.")
]
AuditedData = Annotated[
    Path | None,
    Option(metavar="FILE", help="The audited data, if it has moved or was audited from Python."),
]
AuditedLabel = Annotated[
    list[str] | None,
    Option(metavar="COL", help="The label column of --data, if several hold the audit's labels."),
]
Label = Annotated[
    list[str] | None,
    Option(
        metavar="COL",
        help="The label column; for multilabel, also a 0/1 column for each class. Omit for a "
        "folder with a subfolder per class, or for preferences in chosen and rejected columns.",
    ),
]
Task = Annotated[str, Option(metavar="KIND", help=f"The kind of label: {', '.join(TASKS)}.")]
Tolerance = Annotated[
    float | None,
    Option(metavar="X", help="For regression: a value further than this from the truth is wrong."),
]
Id = Annotated[str | None, Option(metavar="COL", help="A column that names rows in the output.")]
Ignore = Annotated[list[str] | None, Option(metavar="COL", help="Leave a column out. Repeatable.")]
Keep = Annotated[
    list[str] | None,
    Option(metavar="COL", help="Use a column that would be left out. Repeatable."),
]
Group = Annotated[
    str | None,
    Option(metavar="COL", help="Rows that share this column's value never vouch for each other."),
]
Split = Annotated[
    str | None,
    Option(
        metavar="COL",
        help="The column that names each row's split. Test rows are not trained on, and only "
        "people change them. By default a column or files that plainly say train and test; "
        "none for no splits.",
    ),
]
Trusted = Annotated[
    str | None, Option(metavar="COL", help="A true/false column: the label is known to be right.")
]
Missing = Annotated[
    list[str] | None,
    Option(metavar="TEXT", help="A label that means no label, such as NA. Repeatable."),
]
ExactLabels = Annotated[
    bool,
    Option(
        "--exact-labels",
        help="Keep labels apart that differ only in case or spaces, and take numbers that look "
        "like measurements as classes.",
    ),
]
Annotations = Annotated[
    Path | None,
    Option(
        metavar="FILE",
        help="Several annotators' votes, a line each: row, annotator, label. Or a label matrix, "
        "with a column for each annotator or rule, in which -1 abstains.",
    ),
]
PredProbs = Annotated[
    Path | None,
    Option(
        metavar="FILE",
        help="Your own model's out-of-sample probabilities, a column per class; "
        "for regression, its predicted values; for tokens, each row's probabilities or tags; "
        "for preferences, also a reward for each answer; for boxes, COCO results, a folder of "
        "YOLO predictions, or each row's boxes with scores; for masks, an .npy file or a folder.",
    ),
]
TextEncoder = Annotated[
    str | None, Option(metavar="NAME", help="The text encoder: a model's name or folder.")
]
ImageEncoder = Annotated[
    str | None, Option(metavar="NAME", help="The image encoder: a model's name or folder.")
]
AudioEncoder = Annotated[
    str | None, Option(metavar="NAME", help="The sound encoder: a model's name or folder.")
]
Effort = Annotated[
    str, Option(metavar="LEVEL", help="fast, normal or thorough: time against quality.")
]
IsOutcome = Annotated[
    bool,
    Option(
        "--outcome",
        help="For classification: the label records what happened, such as a sale, and is no "
        "judgement of the inputs. Only an all but impossible one is flagged or corrected.",
    ),
]
Seed = Annotated[
    int, Option(metavar="N", min=0, max=2**32 - 1, help="The same seed gives the same output.")
]
Settings = Annotated[
    list[str] | None,
    Option(
        "--set", metavar="KEY=VALUE", help="An option of the method or of its training. Repeatable."
    ),
]
Network = Annotated[
    str | None,
    Option(
        metavar="NAME",
        help="A named method's network: mlp (the default) or linear on features; on pixels, "
        "cnn, resnet9, resnet18, wrn-28-2 or a timm model; on texts, a transformer as OWNER/MODEL "
        "or a folder. For noisy inputs, robust-mlp-110, "
        "robust-resnet-110, or a short step as in resnet18[step=0.1].",
    ),
]
Pretrained = Annotated[
    bool, Option("--pretrained", help="Fine-tune --network from its published weights.")
]
Epochs = Annotated[int | None, Option(metavar="N", min=1, help="How long a named method trains.")]
Confidence = Annotated[
    str | None,
    Option(metavar="COL", help="Each label's chance of being right, for methods that need it."),
]


def _join_cluster(context: Context, address: str | None) -> str | None:
    if address is not None:
        context.with_resource(ray_cluster(address))  # until the command ends
    return address


Ray = Annotated[
    str | None,
    Option(
        metavar="ADDRESS",
        callback=_join_cluster,
        help="A Ray cluster, as HOST:PORT, to make embeddings and bench's runs.",
    ),
]


def parse_settings(settings: list[str] | None) -> dict[str, str] | None:
    parsed: dict[str, str] = {}
    for setting in settings or []:
        key, equals, value = setting.partition("=")
        if not key or not equals or key in parsed:
            raise InputError(f"Cannot use --set {setting!r}. Write KEY=VALUE, once for each key.")
        parsed[key] = value
    return parsed or None


def as_arguments(options: Mapping[str, Any]) -> list[str]:
    """The words that would set these options again; those at their defaults are left out."""
    words = []
    for name, value in options.items():
        flag = "--" + name.replace("_", "-")
        if value is True:
            words.append(flag)
        elif value and (name, value) != ("task", DEFAULT_TASK):
            for item in value if isinstance(value, list) else [value]:
                words += [flag, str(item)]
    return words
