repo:
  namespace: mpimedic
  api: v2.0
