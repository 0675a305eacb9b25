from .lloyd import Strategy

class Boxes(Strategy):
    in_range: bool
