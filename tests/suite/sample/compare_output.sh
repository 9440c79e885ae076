#!/bin/sh
# Passes only if the command prints exactly this, on both streams together.
output=$("$@" 2>&1)
echo "$output"
[ "$output" = "halo is right" ]
