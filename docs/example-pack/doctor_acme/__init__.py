"""An example pack: one team's rules for its own fleet."""

from doctor import Pack
from doctor_acme import regions

pack = Pack(name="acme", modules=[regions], safe_paths={"clusters.cluster.karmada.io": ["spec.region"]})
