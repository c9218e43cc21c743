"""1:1 verification: the evaluation's own pipeline and scorer, on two rows and one pair."""

from facecov.verifier.enrolment import EnrolledFace
from facecov.verifier.result import FaceReport, Verification
from facecov.verifier.session import Progress, Session
from facecov.verifier.verifier import Verifier

__all__ = ["EnrolledFace", "FaceReport", "Progress", "Session", "Verification", "Verifier"]
