#!/usr/bin/env bash
# Gradescope runs this once, to build the image.
set -euo pipefail
umask 022  # student code runs as another user, who must be able to read the libraries
cd "${AUTOGRADER_ROOT:-/autograder}"

python=
for candidate in "python$(cat source/python-version)" python3 python3.13 python3.12 python3.11; do
    if "$candidate" -c 'import ensurepip, sys; sys.exit(sys.version_info < (3, 11))' 2>/dev/null; then
        python=$candidate
        break
    fi
done
if [ -z "$python" ]; then
    apt-get update
    python=python3
    python3 -c 'import sys; sys.exit(sys.version_info < (3, 11))' || python=python3.11
    DEBIAN_FRONTEND=noninteractive apt-get install -y "$python-venv"
fi

"$python" -m venv venv
venv/bin/python -m pip install --quiet --requirement source/requirements.txt
libraries=$(venv/bin/python -c 'import sysconfig; print(sysconfig.get_path("purelib"))')
cp -r --no-preserve=mode source/package/autograder "$libraries"
venv/bin/python -m compileall -q "$libraries/autograder"
venv/bin/python -c 'import matplotlib.pyplot'  # builds the font cache now, not for each student
venv/bin/python -P -m autograder.integrations.gradescope.run "$PWD" --rehearse
