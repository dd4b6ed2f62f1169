#!/bin/sh
# Runs the espst command whose name this file was called by. The names are links to it.
exec espst "${0##*/}" "$@"
