// A library whose constructor waits for `busy_loader`.
void while_plugin_loads(void);

__attribute__((constructor)) static void construct(void) { while_plugin_loads(); }
