"""The two ways in which services meter a quota."""


class TokenBucket:
    """`rate` a second, of which `burst` (by default a second's worth) can be saved up."""

    def __init__(self, rate, burst=None):
        self.rate, self.burst = rate, burst or rate
        self.level, self.at = self.burst, 0.0

    def refusal(self, now, amount=1):
        """None if the call may pass, else the seconds until it could."""
        self.level, self.at = min(self.burst, self.level + (now - self.at) * self.rate), now
        if self.level < amount:
            return (amount - self.level) / self.rate
        self.level -= amount
        return None


class FixedWindows:
    """`rate` a second, granted all at once every `seconds`."""

    def __init__(self, rate, seconds):
        self.allowance, self.seconds = rate * seconds, seconds
        self.window, self.used = 0, 0

    def refusal(self, now, amount=1):
        if now // self.seconds != self.window:
            self.window, self.used = now // self.seconds, 0
        if self.used + amount > self.allowance:
            return self.seconds - now % self.seconds
        self.used += amount
        return None
