"""How much time an audit or the default method may spend."""

from dataclasses import dataclass, replace

from labelsieve._utils.errors import InputError

DEFAULT_IMAGE_ENCODER = "vit_small_patch14_dinov2.lvd142m"


@dataclass(frozen=True)
class Effort:
    english_encoders: tuple[str, ...]
    landmarks: int  # of the kernel models
    tree_rounds: int
    repeats: int  # audits on different folds, which are averaged
    image_encoders: tuple[str, ...] = (DEFAULT_IMAGE_ENCODER,)
    patch_epochs: int = 16  # of a detector on patch features
    class_landmarks: int = 150  # the most for each class of a table, which also has trees
    linear_width: int = 2048  # the most dense features that get a linear model

    def for_classes(self) -> "Effort":
        """A second small encoder helps with numbers and sets of classes, but not with classes."""
        if self.repeats > 1:
            return self
        return replace(self, english_encoders=self.english_encoders[:1])


_MINILM = "sentence-transformers/all-MiniLM-L6-v2"
_E5 = "intfloat/e5-small-v2"
_E5_BASE = "intfloat/e5-base-v2"
_CLIP = "vit_base_patch32_clip_224.openai"  # it learned from captions, which DINOv2 never saw
EFFORTS = {
    "fast": Effort(
        (_MINILM,), landmarks=500, tree_rounds=35, repeats=1, patch_epochs=6, class_landmarks=60
    ),
    "normal": Effort((_E5, _MINILM), landmarks=1200, tree_rounds=60, repeats=1),
    "thorough": Effort(
        (_E5, _MINILM, _E5_BASE),
        landmarks=2400,
        tree_rounds=150,
        repeats=3,
        image_encoders=(DEFAULT_IMAGE_ENCODER, _CLIP),
        patch_epochs=32,
        class_landmarks=800,
        linear_width=4096,
    ),
}
NORMAL = EFFORTS["normal"]


def find_effort(name: str) -> Effort:
    if not isinstance(name, str) or name not in EFFORTS:
        raise InputError(f"effort must be one of {', '.join(EFFORTS)}; got {name!r}.")
    return EFFORTS[name]
