// A library for `plugin_host` to load and unload.
const int plugin_version = 1;
