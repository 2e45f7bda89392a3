"""Something to try at once: synthetic scenes, the starter pair, and the files that the manual uses."""

from spectralift.models import Model


class Starter(Model):
    """What a service has ready for a first try."""

    photo: str
    """The id of a synthetic scene as an sRGB photo."""
    truth: str
    """The id of the same scene's true spectra."""
    dictionary: str
    """The name of the starter pair."""
    training: str | None
    """Always null, since that pair is ready at once. Clients of release 0.1 read it."""
