// Stands for a library that the user already preloads.
extern "C" int cli_bystander() { return 1; }
