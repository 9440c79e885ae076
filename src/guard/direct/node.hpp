// This rank among the others of its node: its board, who has been given it, and whose it has been given.
#pragma once

#include <atomic>

#include "guard/direct/board.hpp"
#include "guard/direct/job_name.hpp"
#include "guard/process/duties.hpp"
#include "guard/process/kept_file.hpp"

namespace mpimedic::guard::direct {

namespace detail {
inline constinit std::atomic<Board*> own_board{nullptr};
}

// From MPI_Init on, with --direct. Every message must then be numbered, on the host too.
inline bool is_on() { return duties::any(duties::numbering); }
inline Board& own_board() { return *detail::own_board.load(); }

// After MPI_Init. Gives null, or why this rank cannot take part.
const char* join_node(const JobName& job);
// Before MPI_Finalize, after which another program may take this rank's name.
void leave_node();

// Whether that rank of MPI_COMM_WORLD can see this rank's invitations.
bool introduce_to(int rank);

// It lives as long as this process, also after the peer's end.
struct Peer {
  KeptFile file;
  Board* board;
};

// Null unless that rank has introduced itself.
const Peer* find_peer(int rank);

}  // namespace mpimedic::guard::direct
