from .strategy import Strategy

class Boxes(Strategy):
    in_range: bool
