# shellcheck shell=bash
# Sourced by the tests of live diagnosis: judges the findings of the last job, whose JSON report is in $output.
# shellcheck source-path=SCRIPTDIR source=../support/jobs.sh
source "$(dirname "$0")/../support/jobs.sh"
here=$(dirname "$0")
scratch=$(mktemp -d)
trap 'rm -rf "$scratch"' EXIT

# diagnosed RANKS PROGRAM WAY...: with the options in $with.
diagnosed() {
  ranks=$1
  # shellcheck disable=SC2086
  capture "$mpimedic" run ${with:-} --report /dev/stdout -- "$MPIEXEC" -n "$1" "$programs/$2" "${@:3}"
}

# with_mpis_message REGEX RANKS PROGRAM WAY: Hydra and Open MPI 4's launcher now and then drop MPI's last words,
# also without mpimedic, and those are all that tells of some errors.
with_mpis_message() {
  for _ in 1 2 3 4 5 6 7 8; do
    diagnosed "${@:2}"
    if [[ $output =~ $1 ]]; then break; fi
  done
}

first_field() { sed -n "/^ *\"$1\": /{s/^[^:]*: \"\\?//; s/\"\\?,\\?\$//; p; q}" <<<"$output"; }

expect_text() { [[ $output =~ $1 ]] || fail "expected '$1'"; }

# expect_finding CAUSE CONFIDENCE SUMMARY: regular expressions for the first finding, which people get too.
expect_finding() {
  [[ $(first_field cause) =~ ^($1)$ ]] || fail "expected the cause $1"
  [[ $(first_field confidence) =~ ^($2)$ ]] || fail "expected the confidence $2"
  [[ $(first_field summary) =~ $3 ]] || fail "expected a summary like '$3'"
  [[ $(first_field text) != "" && $output =~ \"verified\" ]] || fail "expected a fix"
  expect_text "mpimedic: ($1) \\(($2)\\)"
}

expect_no_finding() { expect_text '"findings": \[\]'; }

# line_of FILE NAME: "FILE:LINE" of the line that ends in that comment.
line_of() { echo "$1:$(grep -nE "(//|!) $2\$" "$here/$1" | cut -d: -f1)"; }

# in_small_shm SIZE COMMAND...: for `capture`. The mount is seen by this command alone.
# shellcheck disable=SC2016
in_small_shm=(unshare --mount --map-root-user sh -c 'mount -t tmpfs -o "size=$0" tmpfs /dev/shm && exec "$@"')

# terminated RANKS WAY: `run` gets SIGTERM once the ranks have been hanging for a moment.
terminated() {
  echo "\$ mpimedic run ... hang $2, then SIGTERM"
  env -u OMPI_MCA_odls_base_sigkill_timeout -u PRTE_MCA_odls_base_sigkill_timeout \
    "$mpimedic" run --report "$scratch/report" -- "$MPIEXEC" -n "$1" "$programs/hang" "$2" >"$scratch/log" 2>&1 </dev/null &
  local job=$!
  until (($(grep -o READY "$scratch/log" | wc -l) == $1)); do
    kill -0 $job || fail "the job has ended: $(cat "$scratch/log")"
    sleep 0.05
  done
  sleep 1.5
  kill -TERM $job
  wait $job || true
  output=$(cat "$scratch/log" "$scratch/report")
  echo "$output"
}
