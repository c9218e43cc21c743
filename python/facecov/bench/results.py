"""What a benchmark found. The fields are the keys of its JSON."""

from dataclasses import dataclass


@dataclass(frozen=True)
class Machine:
    processor: str
    instruction_set: str
    gpu: str | None  # None where the networks ran on the CPU
    power_mode: str | None  # a Jetson's
    versions: dict[str, str]


@dataclass(frozen=True)
class Photos:
    generated: bool
    count: int
    without_face: int  # these are timed too
    unreadable: int  # these are not, and `count` leaves them out


@dataclass(frozen=True)
class Latency:
    pairs: int
    p50_ms: float
    p99_ms: float


@dataclass(frozen=True)
class Throughput:
    batch_size: int
    photos_per_second: float


@dataclass(frozen=True)
class Stage:
    name: str
    ms_per_photo: float
    share: float


@dataclass(frozen=True)
class Memory:
    host_mb: float
    gpu_mb: float | None


@dataclass(frozen=True)
class Drift:
    """How far scores lie from those of float32 on the CPU."""

    pairs: int
    mean: float
    p99: float
    max: float
    least_cosine: float  # between the two embeddings of one face


@dataclass(frozen=True)
class PairRates:
    """Pairs a second."""

    listed: float
    all_pairs: float
    roc: float


@dataclass(frozen=True)
class Benchmark:
    pack: str
    networks: tuple[str, ...]
    random_weights: bool
    device: str
    providers: tuple[str, ...]
    precision: str
    mirror: bool
    threads: int
    machine: Machine
    photos: Photos
    cold_start_ms: float
    pair: Latency
    throughput: tuple[Throughput, ...]
    stages: tuple[Stage, ...]
    pair_memory: Memory
    batch_memory: Memory
    drift: Drift | None
    pairs_per_second: PairRates
