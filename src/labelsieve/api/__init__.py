"""The public functions, estimators and `AuditResult`, which only put the stages in order."""
