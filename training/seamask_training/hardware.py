"""What this machine can compute with."""

import torch


def best_device() -> str:
    return "cuda" if torch.cuda.is_available() else "cpu"


def has_bf16() -> bool:
    """In hardware. Emulated, it is slower than float32."""
    if torch.cuda.is_available():
        return bool(torch.cuda.is_bf16_supported(including_emulation=False))
    features = torch.cpu.get_capabilities()
    return bool(features.get("avx512_bf16") or features.get("amx_bf16"))
