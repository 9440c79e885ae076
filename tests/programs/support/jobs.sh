# shellcheck shell=bash
# Sourced by the test scripts: starts jobs and judges the last one. CTest sets $BUILD to the build directory,
# and `scripts/mpis with` sets $MPIEXEC and $MPI_NAME.
set -euo pipefail
ulimit -S -c 0

mpimedic=$BUILD/bin/mpimedic
export guard=$BUILD/lib/libmpimedic.so programs=$BUILD/mpi/${MPI_NAME:-}

# Open MPI would give the survivors of a crash a second to end.
export OMPI_MCA_odls_base_sigkill_timeout=0 PRTE_MCA_odls_base_sigkill_timeout=0

use_simulator() { export LD_LIBRARY_PATH=$BUILD/sim${LD_LIBRARY_PATH:+:$LD_LIBRARY_PATH}; }

fail() {
  echo "TEST FAILED: $*"
  exit 1
}

# Sets $output and $status. The input stays open: Hydra dies of SIGPIPE if it passes the end of it on to a job
# that is over.
capture() {
  echo "\$ $*"
  status=0
  output=$(timeout --kill-after=10 "${MPIMEDIC_TEST_TIMEOUT:-120}" "$@" 2>&1 0<> <(:) | tr -d '\0') || status=$?
  printf '%s\nexit status %d\n\n' "$output" "$status"
}

# with_rank_log COMMAND...: adds to $output what the ranks have written to the file $RANK_LOG. That is for
# last words which `run` does not carry: as it ends a job, a launcher may drop them, and its own too.
with_rank_log() {
  local log
  log=$(mktemp)
  RANK_LOG=$log "$@"
  output+=$'\n'$(tr -d '\0' <"$log")
  printf 'The ranks wrote:\n%s\n\n' "$(tr -d '\0' <"$log")"
  rm "$log"
}

# unguarded RANKS COMMAND...
unguarded() {
  ranks=$1
  capture "$MPIEXEC" -n "$@"
}

# dies_unguarded RANKS COMMAND...: a shell stays above each rank, and names the signal that kills it.
dies_unguarded() {
  # shellcheck disable=SC2016
  with_rank_log unguarded "$1" bash -c 'exec >>"$RANK_LOG" 2>&1; "$@"; exit' rank "${@:2}"
}

# guarded RANKS COMMAND...: the JSON report is part of the output.
guarded() {
  ranks=$1
  capture "$mpimedic" run --report /dev/stdout -- "$MPIEXEC" -n "$@"
}

# expect_matches COUNT REGEX. Matches are counted, not lines, since a launcher may join two ranks' lines.
expect_matches() {
  local found
  found=$({ grep -oE -- "$2" <<<"$output" || true; } | wc -l)
  ((found == $1)) || fail "expected $1 of '$2', found $found"
}

expect_success() { ((status == 0)) || fail "exit status $status"; }

expect_passed() {
  expect_success
  expect_matches "$ranks" PASSED
}

# expect_counter NAME VALUE
expect_counter() { expect_matches 1 "\"$1\": *$2\\b"; }

# expect_failure REGEX
expect_failure() {
  [[ $status != 0 && $output =~ $1 ]] || fail "expected the job to fail with '$1'"
  expect_matches 0 PASSED
}

# An MPI that reads device memory faults, or has a system call do so.
expect_crash() { expect_failure 'Segmentation fault|Bad address|errno (= )?14'; }

# passes_under_guard COMMAND...: at each number of ranks in $RANKS, and at the last with small messages direct too.
passes_under_guard() {
  local count
  for count in ${RANKS:-2 3}; do
    guarded "$count" "$@"
    expect_passed
    [[ $output =~ \"(staged|direct)_calls\":\ *[1-9] ]] || fail "the guard copied no GPU buffer"
  done
  MPIMEDIC_DIRECT_FROM=1 MPIMEDIC_SHARED_GPU_IPC_FROM=4000 guarded "$count" "$@"
  expect_passed
}

# needs_guard COMMAND...
needs_guard() {
  dies_unguarded 2 "$@"
  expect_crash
  passes_under_guard "$@"
}
