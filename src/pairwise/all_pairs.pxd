cpdef enum Term:
    DISTANCE
    SQUARE
    WITHIN  # 1 if the squared distance is under a limit, else 0
