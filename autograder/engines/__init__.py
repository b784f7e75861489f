"""One submission to one result: by an author's checks, or by nbgrader's test cells."""
