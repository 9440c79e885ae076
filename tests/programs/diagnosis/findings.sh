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

# redirected RANKS COMMAND...: the same, while each rank's output and errors go to a file.
redirected() {
  ranks=$1
  # shellcheck disable=SC2016,SC2086
  capture "$mpimedic" run ${with:-} --report /dev/stdout -- "$MPIEXEC" -n "$1" \
    sh -c 'exec "$@" >"$0.$$" 2>&1' "$scratch/rank" "${@:2}"
}

# killed_for_hang RANKS PROGRAM WAY: with a shorter limit, a busy machine could hold up the start for as long.
killed_for_hang() {
  with='--hang-after 1 --kill-on-hang' diagnosed "$@"
  expect_text 'mpimedic: (hang|deadlock).*ending the job'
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
line_of() { echo "$1:$(grep -nE "(//|!|#) $2\$" "$here/$1" | cut -d: -f1)"; }

# in_small_shm SIZE COMMAND...: for `capture`. The mount is seen by this command alone.
# shellcheck disable=SC2016
in_small_shm=(unshare --mount --map-root-user sh -c 'mount -t tmpfs -o "size=$0" tmpfs /dev/shm && exec "$@"')

# start_job RANKS COMMAND...: in the background. Returns once that many ranks are ready.
start_job() {
  echo "\$ ${*:2}"
  ranks=$1
  tick_seconds=0.5
  # A quarter of the limit.
  if [[ $* =~ --hang-after\ ([0-9.]+) ]]; then
    tick_seconds=$(awk -v limit="${BASH_REMATCH[1]}" 'BEGIN { print limit < 2 ? limit / 4 : 0.5 }')
  fi
  rm -f "$scratch/release"
  : >"$scratch/report"
  : >"$scratch/log"
  env -u OMPI_MCA_odls_base_sigkill_timeout -u PRTE_MCA_odls_base_sigkill_timeout \
    "${@:2}" >>"$scratch/log" 2>&1 0<> <(:) &
  job=$!
  await "$1" 'READY [0-9]+\.'
}

# start_hang RANKS WAY: under `run`, with the options in $with.
start_hang() {
  # shellcheck disable=SC2086
  start_job "$1" "$mpimedic" run ${with:-} --report "$scratch/report" -- \
    "$MPIEXEC" -n "$1" "$programs/hang" "$2" "$scratch/release"
}

# The log from the first READY on. On a busy machine, a job may also stand still while it starts.
log_since_ready() { sed -n '/READY/,$p' "$scratch/log"; }

# await COUNT REGEX
await() {
  local deadline=$((SECONDS + 100))
  until (($(log_since_ready | grep -oE "$2" | wc -l) >= $1)); do
    kill -0 "$job" || fail "the job has ended before '$2': $(cat "$scratch/log")"
    ((SECONDS < deadline)) || { kill "$job"; fail "no '$2' in: $(cat "$scratch/log")"; }
    sleep 0.05
  done
}

ranks_of_job() { grep -oP 'READY \K[0-9]+' "$scratch/log"; }

is_running() { grep -qs '^State:.[^Z]' "/proc/$1/status"; }

expect_ranks_gone() {
  local process
  for process in $(ranks_of_job); do ! is_running "$process" || fail "process $process is left"; done
}

# naps_of PID: how often the guard's watchdog has slept there. It wakes for each tick, and for samples in between.
naps_of() { grep -l '^Name:.mpimedic$' /proc/"$1"/task/*/status | xargs -r sed -n 's/^voluntary_ctxt_switches:\s*//p'; }

# await_ticks COUNT: until each rank's watchdog has been seen at work in that many of its ticks.
await_ticks() {
  local deadline=$((SECONDS + 100)) rank tick
  local -A naps
  for ((tick = 0; tick < $1; ++tick)); do
    for rank in $(ranks_of_job); do naps[$rank]=$(naps_of "$rank"); done
    sleep "$tick_seconds"
    for rank in "${!naps[@]}"; do
      until (($(naps_of "$rank") + 0 > naps[$rank])); do
        [[ -e /proc/$rank ]] || fail "process $rank has ended: $(cat "$scratch/log")"
        ((SECONDS < deadline)) || { kill "$job"; fail "the watchdog of process $rank stands still"; }
        sleep 0.05
      done
    done
  done
}

# Sets $output and $status.
await_end() {
  status=0
  wait "$job" || status=$?
  output=$(cat "$scratch/log" "$scratch/report")
  echo "$output"
}

# terminated RANKS WAY: `run` gets SIGTERM once the ranks have been hanging for a moment.
terminated() {
  with='' start_hang "$@"
  # Under Open MPI 5 only what the ranks have said beforehand counts.
  if [[ $MPI_NAME == ompi5 ]]; then await_ticks 6; else await_ticks 3; fi
  kill -TERM "$job"
  await_end
}

# is_late WAY REPORTS [RANKS]: a healthy job is held up until it has been reported that often, and then for two more
# limits of --hang-after, in which no further report may come.
is_late() {
  local report='mpimedic: (hang|deadlock) \([a-z]+\)' while_late
  with='--hang-after 0.4' start_hang "${3:-2}" "$1"
  if (($2 > 0)); then await "$2" "$report"; else await_ticks 7; fi
  await_ticks 8
  while_late=$(log_since_ready)
  touch "$scratch/release"
  await_end
  expect_passed
  expect_no_finding
  expect_matches 0 'deadlock \((certain|likely)\)'
  output=$while_late expect_matches "$2" "$report"
}
