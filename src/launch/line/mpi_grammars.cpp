// The MPI libraries' own launchers. The options come from the option tables inside Open MPI 4.1 and 5.0,
// MPICH 4.0 and 5.0 and Intel MPI 2021.17, which hold more than their help shows.
#include <array>

#include "launch/line/grammar.hpp"
#include "launch/line/line_label.hpp"

namespace mpimedic::launch {
namespace {

constexpr std::array open_mpi_4_options{
    OptionGroup{Takes::nothing,
                "allow-run-as-root bind-to-core bind-to-socket bycore bynode byslot continuous d debug "
                "debug-daemons debug-daemons-file debug-devel disable-recovery display-allocation "
                "display-devel-allocation display-devel-map display-diffable-map display-map display-topo "
                "do-not-launch do-not-resolve dvm enable-instant-on-support enable-recovery fwd-mpirun-port "
                "get-stack-traces leave-session-attached nolocal nooversubscribe noprefix novm "
                "output-proctable oversubscribe pernode q quiet report-bindings report-child-jobs-separately "
                "report-state-on-timeout set-cwd-to-session-dir show-progress tag-output timestamp-output tv "
                "use-hwthread-cpus use-regexp v verbose V version xml"},
    OptionGroup{Takes::one,
                "am bind-to cartofile cf cpu-list cpu-set cpus-per-proc cpus-per-rank debugger "
                "default-hostfile h H help hnp host hostfile launch-agent machinefile map-by max-restarts "
                "max-vm-size N npernode npersocket ompi-server output-filename personality ppr prefix "
                "preload-files rank-by rankfile report-events report-pid report-uri rf stdin timeout tune wd "
                "wdir x xml-file xterm"},
    OptionGroup{Takes::two, "gmca mca"},
    OptionGroup{Takes::one, "c n np", Role::ranks},
    OptionGroup{Takes::one, "path", Role::search_path},
    OptionGroup{Takes::nothing, "merge-stderr-to-stdout", Role::merges_output},
    OptionGroup{Takes::one, "app", Role::line_file},
    OptionGroup{Takes::nothing, "index-argv-by-rank preload-binary s", Role::needs_program},
};

constexpr std::array open_mpi_5_options{
    OptionGroup{Takes::nothing,
                "allow-run-as-root bind-to-core bycore bynode byslot continuous debug debug-daemons "
                "debug-daemons-file disable-recovery display-allocation display-comm display-comm-finalize "
                "display-devel-map display-map do-not-launch enable-recovery fwd-environment "
                "get-stack-traces hetero-nodes leave-session-attached no-aggregate-help no-app-prefix "
                "nolocal nooversubscribe noprefix output-proctable oversubscribe p parsable parseable "
                "pernode report-bindings report-child-jobs-separately report-state-on-timeout show-progress "
                "soft stop-in-app stop-in-init stop-on-exec tag-output timestamp-output use-hwthread-cpus v "
                "verbose V version xml"},
    OptionGroup{Takes::one,
                "am amca app-pmix-prefix arch bind-to bindto cpu-list cpu-set cpus-per-proc cpus-per-rank "
                "default-hostfile display display-topo dvm file forward-signals gpu-support h H help host "
                "hostfile initial-errhandler launch-agent machinefile map-by mapby max-restarts max-vm-size "
                "memory-alloc-kinds N npernode npersocket output-directory output-filename personality "
                "ppr prefix preload-files pset rank-by rankby rankfile report-pid report-uri rtos "
                "runtime-options exec-agent set-env spawn-timeout stdin stream-buffering timeout tmpdir tune "
                "unset-env wd wdir "
                "with-ft x xterm"},
    OptionGroup{Takes::two, "append-env gmca gomca mca omca pmixmca prepend-env prtemca"},
    OptionGroup{Takes::one, "c n np", Role::ranks},
    OptionGroup{Takes::one, "path", Role::search_path},
    OptionGroup{Takes::nothing, "merge-stderr-to-stdout", Role::merges_output},
    OptionGroup{Takes::one, "output", Role::output_choices},
    OptionGroup{Takes::one, "app", Role::line_file},
    OptionGroup{Takes::nothing, "preload-binary s", Role::needs_program},
};

constexpr std::array mpich_hydra_options{
    OptionGroup{Takes::nothing,
                "debug disable-auto-cleanup disable-hostname-propagation disable-x enable-auto-cleanup "
                "enable-hostname-propagation enable-x envall envnone genvall genvnone h help hybrid-hosts "
                "info pmi-port print-all-exitcodes profile report-bindings skip-launch-node v verbose "
                "version"},
    OptionGroup{Takes::one,
                "bind-to binding bootstrap bootstrap-exec demux envlist f g genvlist "
                "gpu-subdevs-per-proc gpus-per-proc host hostfile hostlist hosts iface launcher "
                "launcher-exec localhost machine machinefile machinelist machines map-by membind "
                "memory-alloc-kinds nameserver order-nodes outfile outfile-pattern output-from ppn "
                "rankmap rmk topolib usize wdir"},
    OptionGroup{Takes::assignment, "env genv"},
    OptionGroup{Takes::one, "n np", Role::ranks},
    OptionGroup{Takes::one, "errfile errfile-pattern", Role::error_file},
    OptionGroup{Takes::nothing, "l prepend-rank", Role::labels_lines},
    OptionGroup{Takes::one, "prepend-pattern", Role::label_pattern},
    OptionGroup{Takes::one, "configfile", Role::line_file},
};

constexpr std::array intel_hydra_options{
    OptionGroup{Takes::nothing,
                "aps cleanup dac debug disable-auto-cleanup disable-x enable-auto-cleanup enable-x envall "
                "envnone gdb gdb-ia genvall genvnone h help idb ilp64 info mps noconf nolocal ordered-output "
                "pmi-aggregate pmi-noaggregate prefork print-all-exitcodes print-rank-map profile prot rr "
                "silent-abort trace-collectives trace-pt2pt tv v V v6 verbose version"},
    OptionGroup{Takes::one,
                "bind-to binding bootstrap bootstrap-exec bootstrap-exec-args branch-count cpu-bind demux "
                "envexcl envlist "
                "f gdb-args gdba genvexcl genvlist grr gtool gtoolfile gwdir host "
                "hostfile hostlist hosts hosts-group iface launcher launcher-exec localhost machine "
                "machinefile machinelist machines map-by membind nameserver outfile outfile-pattern "
                "perhost pmi-connect ppn rmk rsh s tmpdir tree-width tune tva use-app-topology usize wdir"},
    OptionGroup{Takes::assignment, "env genv"},
    OptionGroup{Takes::one, "n np", Role::ranks},
    OptionGroup{Takes::one, "errfile errfile-pattern", Role::error_file},
    OptionGroup{Takes::optional_library, "check check-mpi check_mpi trace trace-imbalance trace_imbalance"},
    OptionGroup{Takes::one, "gpath path", Role::search_path},
    OptionGroup{Takes::nothing, "l prepend-rank prepend-timestamp", Role::labels_lines},
    OptionGroup{Takes::one, "prepend-pattern", Role::label_pattern},
    OptionGroup{Takes::one, "configfile", Role::line_file},
};

constexpr std::array standard_options{
    OptionGroup{Takes::one, "arch file host soft wdir"},
    OptionGroup{Takes::one, "n np", Role::ranks},
    OptionGroup{Takes::one, "path", Role::search_path},
    OptionGroup{Takes::one, "configfile", Role::line_file},
};

// Beside those of Open MPI 4, from which it is made.
constexpr std::array spectrum_options{
    OptionGroup{Takes::nothing,
                "async disable_gdr fca FCA hcoll HCOLL ibv IBV mxm MXM mxmc MXMC onlyshow openib OPENIB pami "
                "PAMI pami_noib prot protlazy show tcp TCP ucx UCX"},
    OptionGroup{Takes::one, "entry entrybase hostlist intra netaddr stdio verbsbypass"},
    OptionGroup{Takes::optional_binding, "aff"},
    OptionGroup{Takes::nothing, "disable_gpu_hooks gpu", Role::spectrum_flag},
};

}  // namespace

const Grammar open_mpi_4{.name = "Open MPI 4's mpirun",
                         .options = open_mpi_4_options,
                         .help = Help::exact,
                         .help_arguments = "--help all",
                         .clusters_letters = true,
                         .ends_options = true,
                         .searches_here = true,
                         .shares_search_path = true,
                         .reads_app_files = true,
                         .write_error_status = 0};

const Grammar spectrum_mpirun{.name = "Spectrum MPI's mpirun",
                              .options = spectrum_options,
                              .inherited = open_mpi_4_options,
                              .attaches_values = true,
                              .ends_options = true,
                              .searches_here = true,
                              .shares_search_path = true,
                              .reads_app_files = true,
                              .write_error_status = 0};

const Grammar open_mpi_5{.name = "Open MPI 5's mpirun",
                         .options = open_mpi_5_options,
                         .help = Help::loose,
                         .attaches_values = true,
                         .abbreviates = true,
                         .ends_options = true,
                         .searches_here = true,
                         .joins_search_path = true,
                         .reads_app_files = true,
                         .write_error_status = 0};

const Grammar mpich_hydra{.name = "MPICH's Hydra",
                          .options = mpich_hydra_options,
                          .labels = hydra_labels,
                          .help = Help::omits_values,
                          .ignores_case = true,
                          .attaches_values = true,
                          .write_error_status = 255};

const Grammar intel_hydra{.name = "Intel MPI's Hydra",
                          .options = intel_hydra_options,
                          .labels = hydra_labels,
                          .help = Help::omits_values,
                          .attaches_values = true,
                          .shares_search_path = true,
                          .write_error_status = 255};

const Grammar standard_mpiexec{.name = "an mpiexec that mpimedic does not recognise",
                               .options = standard_options,
                               .help = Help::omits_values,
                               .searches_here = true};

}  // namespace mpimedic::launch
