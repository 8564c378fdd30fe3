"""One row's losses and their gradients by its logits, in 400 digits, where f64 would cancel."""

import mpmath
import torch

mpmath.mp.dps = 400


def _softmax(logits, temperature=1.0, scale=1.0, softcap=None):
    """The log-probabilities, the probabilities, and each score's slope."""
    y = [mpmath.mpf(x) * scale for x in logits.tolist()]
    slopes = [mpmath.mpf(scale) / temperature] * len(y)
    if softcap is not None:
        slopes = [slope * mpmath.sech(x / softcap) ** 2 for slope, x in zip(slopes, y, strict=True)]
        y = [softcap * mpmath.tanh(x / softcap) for x in y]
    leads = [(x - max(y)) / temperature for x in y]
    log_total = mpmath.log(sum(map(mpmath.exp, leads)))
    logs = [lead - log_total for lead in leads]
    return logs, list(map(mpmath.exp, logs)), slopes


def _tensor(values, slopes=None):
    values = values if slopes is None else map(mpmath.fmul, values, slopes)
    return torch.tensor([float(value) for value in values], dtype=torch.float64)


def logprob(logits, target, temperature=1.0, logit_scale=1.0, softcap=None):
    """The logprob and the entropy, and the gradient of each."""
    logs, p, slopes = _softmax(logits, temperature, logit_scale, softcap)
    entropy = -mpmath.fdot(p, logs)
    return (
        _tensor([logs[target], entropy]),
        _tensor([(i == target) - x for i, x in enumerate(p)], slopes),
        _tensor([-x * (log + entropy) for x, log in zip(p, logs, strict=True)], slopes),
    )


def divergence(student, teacher, beta, temperature=1.0):
    """The divergence and the student's entropy, and the first one's gradient."""
    (log_s, s, slopes), (log_p, p, _) = (_softmax(x, temperature) for x in (student, teacher))
    beta, tokens = mpmath.mpf(beta), range(len(s))
    log_m = [mpmath.log((1 - beta) * s[i] + beta * p[i]) for i in tokens]
    s_ratios, t_ratios = ([logs[i] - log_m[i] for i in tokens] for logs in (log_s, log_p))
    s_kl, t_kl = mpmath.fdot(s, s_ratios), mpmath.fdot(p, t_ratios)
    value = {0: t_kl, 1: s_kl}.get(beta, beta * t_kl + (1 - beta) * s_kl)
    share = 1 if beta == 1 else 1 - beta
    grad = [share * s[i] * (s_ratios[i] - s_kl) if beta else s[i] - p[i] for i in tokens]
    return _tensor([value, -mpmath.fdot(s, log_s)]), _tensor(grad, slopes)
