"""The interface between Lloyd's loop and the rule that turns a cluster's rows into its centre."""


cdef class CenterUpdate:
    """Keeps statistics of each cluster in step with the labels, and moves the centres by them.

    The loop labels the rows, calls `follow`, calls `move_centers`, and repeats. Costs are measured
    from the centres, so call `restart` after changing a centre that has rows in any other way.
    """

    def restart(self):
        """Forget all rows."""
        raise NotImplementedError

    def follow(self, labels, changed=None):
        """Bring the statistics up to date with `labels`. Returns whether a row with weight moved.

        A label of -1 leaves a row out. If the last call had the same array, `changed` may hold a
        0 for each block of rows whose labels have not changed since.
        """
        raise NotImplementedError

    def move_centers(self):
        """Move each centre that has rows, in place. Returns the total squared shift."""
        raise NotImplementedError

    def costs(self):
        """Each cluster's cost: the weighted sum of its rows' distances, squared for k-means."""
        raise NotImplementedError

    def weights(self):
        """Each cluster's total weight."""
        raise NotImplementedError

    def sizes(self, out):
        """Write each cluster's number of rows with positive weight to `out`."""
        raise NotImplementedError
