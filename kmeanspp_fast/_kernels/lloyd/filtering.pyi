from .strategy import Strategy

class Filtering(Strategy):
    in_range: bool
