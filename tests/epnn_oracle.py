"""The ePNN of docs/classification.md in float64 NumPy: raw sums, and inverses from LAPACK.

It is for 3 to 32 columns, and leaves out the guards for stuck sources, constant columns and
weights near their ceiling.
"""

from dataclasses import dataclass, field

import numpy as np

UNTESTED = -1.0


@dataclass
class Sums:
    weight: float
    first: np.ndarray
    second: np.ndarray

    @classmethod
    def of(cls, x, weight=1.0):
        return cls(weight, weight * x, weight * np.outer(x, x))

    def __add__(self, other):
        return Sums(
            self.weight + other.weight, self.first + other.first, self.second + other.second
        )

    def weighing(self, weight):
        factor = weight / self.weight
        return Sums(weight, factor * self.first, factor * self.second)

    @property
    def mean(self):
        return self.first / self.weight

    @property
    def covariance(self):
        return self.second / self.weight - np.outer(self.mean, self.mean)


@dataclass
class Kernel:
    label: int
    sums: Sums
    gain: np.ndarray
    """The offset, then the slopes."""
    age: float = 0.0
    halves: list = field(default_factory=list)
    seen: Sums | None = None
    """The sums when `precision` and `log_peak` were derived."""
    precision: np.ndarray | None = None
    log_peak: float = 0.0


def sigmoid(value):
    return 1 / (1 + np.exp(-value))


class Oracle:
    def __init__(self, input_dim, num_classes, capacity, diagonal, penalty):
        self.penalty = penalty
        self.n, self.capacity, self.diagonal = input_dim, capacity, diagonal
        self.form = np.eye(input_dim) if diagonal else np.ones((input_dim, input_dim))
        self.kernels, self.typical, self.rows, self.wait = {}, None, 0, 2
        self.ends, self.bulk, self.trend = None, np.zeros((0, input_dim)), np.zeros(input_dim)
        self.shares, self.arrivals, self.missed = np.zeros((3, num_classes))
        self.sharpness, self.curvature, self.noise = 1.0, 2.0, 0.05
        self.smoothing, self.votes = np.full(input_dim, 0.01), []
        self.prior_rows, self.freedom = 4 + input_dim / 4, 8 + input_dim / 2

    def shrunk(self, sums):
        typical, weight = np.diag(self.typical), sums.weight
        own = (weight * np.diag(sums.covariance) + 2 * typical) / (max(weight - 1, 0) + 2)
        stretched = self.typical * np.sqrt(np.outer(own / typical, own / typical))
        both = weight * sums.covariance + self.prior_rows * stretched
        return self.form * both / (weight + self.prior_rows) + np.diag(self.smoothing * typical)

    def distance(self, kernel, x):
        offset = x - kernel.seen.mean
        return 0.0 if self.typical is None else offset @ kernel.precision @ offset

    def activation(self, kernel, x):
        tail = (self.freedom + self.n) * np.log1p(self.distance(kernel, x) / self.freedom)
        return kernel.log_peak - 0.5 * tail

    def score(self, kernel, x):
        return self.activation(kernel, x) + min(max(kernel.gain[0] + kernel.gain[1:] @ x, -2), 2)

    def probabilities(self, x):
        scores = np.full(len(self.shares), -np.inf)
        for kernel in self.kernels.values():
            scores[kernel.label] = max(scores[kernel.label], self.score(kernel, x))
        odds, known = np.exp(self.sharpness * (scores - scores.max())), np.isfinite(scores)
        return (1 - self.noise) * odds / odds.sum() + self.noise * known / known.sum()

    def update(self, x, label):
        drifting = self.follow(x, label)
        kernels = [self.kernels[slot] for slot in sorted(self.kernels)]
        ranked = sorted(kernels, key=lambda kernel: -self.score(kernel, x))
        own = sorted((k for k in kernels if k.label == label), key=lambda k: -self.activation(k, x))
        prediction = ranked[0].label if ranked else 0
        wants = not own or self.rows <= 4
        if own:
            rarity = np.log(max(own[0].sums.weight / 10, 1))
            bound = self.n + 2 * np.sqrt(self.n * rarity) + 2 * rarity
            factor = [[1, 5], [0.75, 2.25]][drifting][int(prediction == label)]
            wants |= self.distance(own[0], x) > factor * bound
            self.correct(x, own[0], ranked, drifting)
        full = wants and len(kernels) >= self.capacity - 1
        if wants:
            self.place(Kernel(label, Sums.of(x), np.zeros(self.n + 1), -self.arrivals[label]))
        else:
            self.maximise(x, own, drifting)
        self.factorise(everything=False)
        self.wait -= 1
        if full or self.wait <= 0:
            self.review()
        return prediction

    def follow(self, x, label):
        self.rows += 1
        self.arrivals[label] += 1
        self.missed += self.shares
        self.missed[label] = 0
        low, high = self.ends or (x, x)
        released = np.clip(x, low, high)
        if len(self.bulk) > 1:
            mean, spread = np.mean(self.bulk, axis=0), np.std(self.bulk, axis=0)
            offset = np.divide(x - mean, spread, out=np.zeros(self.n), where=spread > 0)
            self.trend += (offset.clip(-2, 2) - self.trend) / 64
            if self.rows > 10:
                released = released.clip(mean - 4 * spread, mean + 4 * spread)
        if self.rows > 2:
            self.bulk = np.vstack([self.bulk, released])
        self.ends = np.minimum(low, x), np.maximum(high, x)
        return int((abs(self.trend) > 0.5).any())

    def correct(self, x, winner, ranked, drifting):
        rival = next((k for k in ranked if k.label != winner.label), None)
        if rival is None or self.missed[rival.label] > 6:
            return
        own_score = self.score(winner if rival is ranked[0] else ranked[0], x)
        logit = self.sharpness * (own_score - self.score(rival, x))
        doubt = sigmoid(-logit)
        explained = (1 - self.noise) * (1 - doubt)
        trust = explained / (explained + self.noise / max(np.count_nonzero(self.shares), 2))
        third = next((k for k in ranked if k.label not in (winner.label, rival.label)), None)
        slope = trust * doubt * logit * (third is None or own_score >= self.score(third, x))
        self.curvature *= 1 - min(2 / self.rows, 0.05)
        self.curvature += slope * (1 - doubt) * logit
        step = np.clip(slope / (self.curvature + 2), -0.2, 0.2)
        self.sharpness = np.clip(self.sharpness * np.exp(step), 0.02, 4)
        self.noise += (1 - trust - self.noise) * 3 / (self.rows + 30)
        self.noise = np.clip(self.noise, 1e-4, 0.5)
        if drifting or doubt <= 0.01:
            return
        vote = 0
        for kernel, sign in ((winner, 1), (rival, -1)):
            pull = kernel.precision @ (x - kernel.seen.mean)
            tail = (self.freedom + self.n) / (self.freedom + self.distance(kernel, x))
            vote += sign * (tail * pull**2 - np.diag(kernel.precision)) * np.diag(self.typical)
            if sign * kernel.gain @ np.append(1, x) < 2:
                step = sign * 0.3 * trust * doubt / np.sqrt(1 + kernel.sums.weight / 30)
                tilt = step * 4 / (self.n + 2) * tail * pull
                kernel.gain = kernel.gain + np.append(step - tilt @ kernel.sums.mean, tilt)
        self.votes.append(trust * doubt * vote)

    def maximise(self, x, own, drifting):
        second = sigmoid(self.activation(own[1], x) - self.activation(own[0], x)) if own[1:] else 0
        second *= second >= 0.05
        forgetting = 0 if drifting else 0.3
        for kernel, responsibility in zip(own, (1 - second, second), strict=False):
            weight = kernel.sums.weight
            lost = forgetting * weight / (weight + 10) + (1 - forgetting) * weight / 1e5
            kept = kernel.sums.weighing(weight - responsibility * lost)
            kernel.sums = kept + Sums.of(x, responsibility)
            kernel.gain = kernel.gain * (kept.weight / kernel.sums.weight) ** (2 * drifting)
        halves, row = own[0].halves, Sums.of(x, 1 - second)
        if len(halves) < 2:
            halves.append(row)
        else:
            noise = [self.diagonal * self.n / max(half.weight, 1) for half in halves]
            halves[np.argmin(np.subtract([self.gap(half, row) for half in halves], noise))] += row

    def gap(self, one, other):
        return np.sum((one.mean - other.mean) ** 2 / np.diag(self.typical))

    def place(self, kernel):
        self.kernels[min(set(range(self.capacity)) - set(self.kernels))] = kernel

    def factorise(self, everything):
        for kernel in self.kernels.values():
            if everything or not kernel.seen or kernel.sums.weight > 1.45 * kernel.seen.weight:
                kernel.seen = kernel.sums
                if self.typical is not None:
                    kernel.precision = np.linalg.inv(self.shrunk(kernel.sums))
                    log_determinant = np.linalg.slogdet(kernel.precision)[1]
                    kernel.log_peak = np.log(kernel.sums.weight) + 0.5 * log_determinant

    def review(self):
        for slot, kernel in list(self.kernels.items()):
            kernel.age += self.arrivals[kernel.label]
            if kernel.sums.weight < 1.5 and kernel.age > 750:
                del self.kernels[slot]
        if self.wait <= 0:
            if self.votes:
                significance = np.sum(self.votes, axis=0) / np.linalg.norm(self.votes, axis=0)
                self.smoothing *= np.exp(np.clip(0.4 * significance, -1.5, 1.5))
            self.smoothing = self.smoothing.clip(0.001, 0.5)
            if self.smoothing.min() > 0.3:
                self.smoothing[:] = 0.001
            self.votes, self.wait = [], np.clip(self.rows // 2, 1, 2048)
        self.estimate_typical()
        self.class_weights = np.zeros(len(self.shares))
        for kernel in self.kernels.values():
            self.class_weights[kernel.label] += kernel.sums.weight
        self.shares, self.arrivals = self.class_weights / self.class_weights.sum(), 0 * self.shares
        full = len(self.kernels) == self.capacity
        limit = int(0.8 * self.capacity) if full else self.capacity - 1
        if self.rows > 4:
            self.merge(limit)
        self.split(limit)
        self.factorise(everything=True)

    def estimate_typical(self):
        variances = np.var(self.bulk, axis=0) if len(self.bulk) else np.zeros(self.n)
        variances = np.where(variances > 0, variances, np.subtract(*self.ends) ** 2 / self.rows)
        total, scatter = 0, np.zeros((self.n, self.n))
        for kernel in self.kernels.values():
            if (freedom := kernel.sums.weight - 1) > 0:
                covariance = kernel.sums.covariance * kernel.sums.weight / freedom
                narrowing = np.sqrt(np.minimum(1.5 * variances / np.diag(covariance), 1))
                say = freedom / (1 + freedom / 100)
                total += say
                scatter += say * covariance * np.outer(narrowing, narrowing)
        scatter *= np.where(np.eye(self.n), 1, total / (total + self.n))
        self.typical = (scatter + np.diag(0.2 * variances)) / (total + 2) + np.diag(
            1e-4 * variances
        )

    def evidence(self, one, other, label, weight, markup=1):
        discount = 0.17 * min(weight / self.class_weights[label] / 0.1, 1)

        def worth(sums):
            fit = -0.5 * np.linalg.slogdet(self.shrunk(sums))[1]
            resolution = np.log1p(sums.weight / (self.prior_rows + self.n))
            price = self.penalty * (0.37 * self.n + 0.15 * np.tril(self.form).sum() * resolution)
            return sums.weight * (fit + (1 - discount) * np.log(sums.weight)) - markup * price

        return worth(one) + worth(other) - worth(one + other)

    def merge(self, limit):
        marks = dict.fromkeys(self.kernels, UNTESTED)
        while marks:
            slot = min(sorted(marks), key=marks.get)
            forced = marks.pop(slot) != UNTESTED
            if forced and len(self.kernels) <= limit:
                return
            one = self.kernels[slot]
            closeness = {
                place: 8 * np.log(k.sums.weight) - self.gap(one.sums, k.sums)
                for place, k in self.kernels.items()
                if k.label == one.label and k is not one
            }
            if not closeness:
                continue
            other = self.kernels[partner := max(closeness, key=closeness.get)]
            one, other = (one, other) if slot < partner else (other, one)
            sums = one.sums + other.sums
            evidence = self.evidence(one.sums, other.sums, one.label, sums.weight)
            if evidence >= 0 and not forced:
                marks[slot] = evidence
                continue
            share = other.sums.weight / sums.weight
            halves = (one if share <= 0.5 else other).halves
            halves = [one.sums, other.sums] if 0.17 < share < 0.83 else halves
            gain = (1 - share) * one.gain + share * other.gain
            del self.kernels[max(slot, partner)]
            self.kernels[min(slot, partner)] = Kernel(one.label, sums, gain, halves=halves)
            if marks.pop(partner, None) == UNTESTED:
                marks[min(slot, partner)] = UNTESTED

    def split(self, limit):
        evidence = {}
        for slot, kernel in self.kernels.items():
            weights = [half.weight for half in kernel.halves]
            if len(weights) == 2 and min(weights) >= 2 and sum(weights) >= 16 + 2 * self.n:
                evidence[slot] = self.evidence(
                    *kernel.halves, kernel.label, kernel.sums.weight, 3 if self.diagonal else 1
                )
        for slot in sorted(evidence, key=evidence.get, reverse=True):
            if evidence[slot] > 0 and len(self.kernels) < limit:
                parent = self.kernels[slot]
                factor = parent.sums.weight / sum(half.weight for half in parent.halves)
                self.kernels[slot], second = (
                    Kernel(parent.label, half.weighing(factor * half.weight), parent.gain)
                    for half in parent.halves
                )
                self.place(second)
