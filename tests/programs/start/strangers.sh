# shellcheck shell=bash
# Sourced by the tests that use a second MPI.
# shellcheck source-path=SCRIPTDIR source=../support/jobs.sh
source "$(dirname "$0")/../support/jobs.sh"

mpis=$(dirname "$0")/../../../scripts/mpis

# choose NAME: $on is what runs a command on that MPI, $theirs its program and $their_library its library.
# shellcheck disable=SC2034
choose() {
  on=(env -u LD_LIBRARY_PATH "$mpis" with "$1")
  theirs=$BUILD/mpi/$1/place
  their_library=$("${on[@]}" ldd "$theirs" | awk '$1 ~ /^libmpi(ch|_abi)?\.so/ { print $3 }')
}

expect_text() { [[ $output == *"$1"* ]] || fail "expected '$1'"; }

expect_stopped() {
  ((status != 0)) || fail "the job succeeded"
  expect_matches 0 'place [0-9]'
}
