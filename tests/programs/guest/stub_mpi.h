// A one-process MPI of the kind that serial builds bring: no PMPI names, and an ABI of its own.
#pragma once

enum { stub_world = 91, stub_int = 92, stub_sum = 93, stub_error = 94 };

int MPI_Init(int* argc, char*** argv);
int MPI_Allreduce(const void* sendbuf, void* recvbuf, int count, int datatype, int op, int comm);
int MPI_Finalize(void);
