// The launchers that come with a scheduler or a machine, and the container runtime. docs/launchers.md says
// where each table comes from.
#include <array>

#include "launch/line/grammar.hpp"
#include "launch/line/line_label.hpp"

namespace mpimedic::launch {
namespace {

constexpr std::array srun_options{
    OptionGroup{Takes::nothing,
                "contiguous debugger-test disable-status E exact external-launcher h H help hold interactive "
                "no-allocate O overcommit oversubscribe preserve-env Q quiet quit-on-interrupt reboot s "
                "spread-job stepmgr test-only u unbuffered usage use-min-nodes v V verbose version "
                "wait-for-children whole X Z"},
    OptionGroup{
        Takes::one,
        "A accel-bind account acctg-freq b B bb bbf bcast-exclude begin c C chdir cluster "
        "cluster-constraint clusters comment constraint container-id core-spec cores-per-socket cpu-bind "
        "cpu-freq cpu_bind cpus-per-gpu cpus-per-task d D deadline delay-boot dependency distribution "
        "epilog exclude export extra extra-node-info F G gid gpu-bind gpu-freq gpus gpus-per-node "
        "gpus-per-socket gpus-per-task gres gres-flags het-group hint i input J job-name jobid L "
        "licenses m M mail-type mail-user mcs-label mem mem-bind mem-per-cpu mem-per-gpu mem_bind "
        "mincpus mpi msg-timeout network nodefile nodelist ntasks-per-core ntasks-per-gpu "
        "ntasks-per-socket ntasks-per-tres open-mode p pack-group partition power prefer priority "
        "profile prolog q qos r relative reservation S segment signal slurmd-debug sockets-per-node "
        "switches t T task-epilog task-prolog thread-spec threads threads-per-core time time-min tmp "
        "tres-bind tres-per-task uid w W wait wckey x"},
    OptionGroup{Takes::attached_only,
                "compress exclusive I immediate k K kill-on-bad-exit nice no-kill oom-kill-step overlap "
                "propagate resv-ports send-libs x11"},
    OptionGroup{Takes::nothing, "async consolidate-segments spread-segments"},
    OptionGroup{Takes::one, "ignore-signals mem-update treewidth"},
    OptionGroup{Takes::one, "n ntasks", Role::ranks},
    OptionGroup{Takes::one, "N nodes", Role::groups},
    OptionGroup{Takes::one, "ntasks-per-node tasks-per-node", Role::ranks_per_group},
    OptionGroup{Takes::nothing, "l label", Role::labels_lines},
    OptionGroup{Takes::one, "o output", Role::output_file},
    OptionGroup{Takes::one, "e error", Role::error_file},
    OptionGroup{Takes::attached_only, "pty", Role::error_file},
    OptionGroup{Takes::nothing, "multi-prog", Role::multi_prog},
    OptionGroup{Takes::attached_only, "bcast", Role::needs_program},
    OptionGroup{Takes::one, "container", Role::enters_container},
    // These come with plugins: Pyxis, and the container engine of CSCS.
    OptionGroup{Takes::one, "container-image container-name environment", Role::enters_container},
    OptionGroup{Takes::one, "container-env container-mounts container-save container-workdir"},
    OptionGroup{Takes::nothing,
                "container-entrypoint container-entrypoint-log container-mount-home container-readonly "
                "container-remap-root container-writable no-container-entrypoint no-container-mount-home "
                "no-container-remap-root"},
};

constexpr std::array srun_variables{
    OptionVariable{"SLURM_LABELIO", Role::labels_lines},
    OptionVariable{"SRUN_OUTPUT", Role::output_file},
    OptionVariable{"SRUN_ERROR", Role::error_file},
    OptionVariable{"SLURM_STDERRMODE", Role::error_file},
    OptionVariable{"SLURM_BCAST", Role::needs_program},
    OptionVariable{"SRUN_CONTAINER", Role::enters_container},
    OptionVariable{"PYXIS_CONTAINER_IMAGE", Role::enters_container},
};

// -h is the directory, and -n counts resource sets.
constexpr std::array jsrun_options{
    OptionGroup{Takes::nothing, "? help i immediate usage V version"},
    OptionGroup{
        Takes::one,
        "A allocate_only b bind c chdir cpu_per_rs d D E env env_eval env_no_propagate erf_output "
        "erf_output_pidx exclude_hosts exit_on_error F g gpu_per_rs h H I J K l L latency_priority "
        "launch_distribution launch_node_task m memory_per_rs o P pre_post_exec print_placement "
        "progress r rs_per_host rs_per_socket S save_resources stdin_rank stdio_input stdio_stdout t U "
        "use_reservation use_resources use_spindle x X Z"},
    OptionGroup{Takes::one, "np p", Role::ranks},
    OptionGroup{Takes::one, "n nrs", Role::groups},
    OptionGroup{Takes::one, "a tasks_per_rs", Role::ranks_per_group},
    OptionGroup{Takes::one, "e stdio_mode", Role::output_mode},
    OptionGroup{Takes::one, "k stdio_stderr", Role::error_file},
    OptionGroup{Takes::one, "appfile f", Role::app_list},
    OptionGroup{Takes::one, "erf_input", Role::resource_file},
    OptionGroup{Takes::one, "M smpiargs", Role::spectrum_arguments},
};

constexpr std::array lrun_options{
    OptionGroup{Takes::nothing, "adv_map nolbind pack v"},
    OptionGroup{Takes::one, "core core_cpu core_delay core_gpu core_kill gpubind mpibind smt threads W"},
    OptionGroup{Takes::one, "n", Role::ranks},
    OptionGroup{Takes::nothing, "1", Role::one_rank},
    OptionGroup{Takes::one, "N", Role::groups},
    OptionGroup{Takes::one, "T", Role::ranks_per_group},
};

constexpr std::array flux_options{
    OptionGroup{Takes::nothing,
                "debug debug-emulate dry-run exclusive h help quiet u unbuffered v verbose x"},
    OptionGroup{
        Takes::one,
        "add-file B bank begin-time c cores cores-per-task cwd dependency env env-file env-remove flags g "
        "gpus-per-node gpus-per-task input job-name q queue requires rlimit signal t "
        "taskmap tasks-per-core time-limit urgency wait-event"},
    OptionGroup{Takes::one, "n ntasks", Role::ranks},
    OptionGroup{Takes::one, "N nodes", Role::groups},
    OptionGroup{Takes::one, "tasks-per-node", Role::ranks_per_group},
    OptionGroup{Takes::nothing, "l label-io", Role::labels_lines},
    OptionGroup{Takes::one, "output", Role::output_file},
    OptionGroup{Takes::one, "error", Role::error_file},
    OptionGroup{Takes::one, "o S setattr setopt", Role::flux_setting},
};

constexpr std::array aprun_options{
    OptionGroup{Takes::nothing,
                "abort-on-failure b B batch-args bypass-app-transfer C h help no-abort-on-failure q quiet "
                "reconnect silent ss sstartup strict-memory-containment sync-output T v version z zone-sort"},
    OptionGroup{
        Takes::one,
        "a access-mode architecture cc cp cpu-binding cpu-binding-file cpus-per-cu cpus-per-pe d D debug "
        "e E environment-override exclude-node-list exclude-node-list-file F j l L m memory-per-pe "
        "mpmd-env N node-list node-list-file p p-governor p-state pes-per-node pes-per-numa-node pmi "
        "procinfo-file protection-domain r R relaunch S sl sn specialized-cpus t wdir Z zone-sort-secs"},
    OptionGroup{Takes::one, "n pes", Role::ranks},
};

constexpr std::array pals_variables{OptionVariable{"PALS_LABEL", Role::labels_lines}};

constexpr std::array pals_options{
    OptionGroup{Takes::nothing,
                "abort-on-failure envall envnone exclusive genvall genvnone h help line-buffer "
                "no-abort-on-failure no-label no-line-buffer no-sstartup no-transfer no-vni shared "
                "single-node-vni sstartup transfer verbose version"},
    OptionGroup{
        Takes::one,
        "arch cpu-bind d depth envlist exclude-tasks f file genvlist gpu-bind host hostfile hostlist "
        "hosts include-tasks mem-bind o outfile-pattern pmi ppn procinfo-file rlimits soft umask wdir"},
    OptionGroup{Takes::assignment, "env genv"},
    OptionGroup{Takes::one, "n np", Role::ranks},
    OptionGroup{Takes::one, "path", Role::search_path},
    OptionGroup{Takes::nothing, "l label", Role::labels_lines},
    OptionGroup{Takes::one, "e errfile-pattern", Role::error_file},
    OptionGroup{Takes::one, "configfile", Role::line_file},
};

constexpr std::array apptainer_main_options{
    OptionGroup{Takes::nothing, "build-config d debug nocolor q quiet s silent v verbose"},
    OptionGroup{Takes::one, "c config"},
};

constexpr std::array apptainer_exec_options{
    OptionGroup{
        Takes::nothing,
        "allow-setuid c C cleanenv compat contain containall disable-cache docker-login e f fakeroot h "
        "help i ipc keep-privs n net no-eval no-home no-https no-init no-pid no-privs no-umask nv nvccli "
        "oom-kill-disable p passphrase pid rocm sharens u unsquash userns uts writable-tmpfs"},
    OptionGroup{
        Takes::one,
        "add-caps app apply-cgroups authfile B bind blkio-weight blkio-weight-device cpu-shares cpus "
        "cpuset-cpus cpuset-mems cwd dns docker-host drop-caps env env-file fusemount H home hostname "
        "memory memory-reservation memory-swap mount netns-path network network-args no-mount o overlay "
        "pem-path pids-limit pwd S scratch security W workdir"},
    OptionGroup{Takes::nothing, "compat32 no-nv underlay"},
    OptionGroup{Takes::one, "cdi-dirs device no-env"},
    OptionGroup{Takes::nothing, "w writable", Role::forbids_mounts},
};

}  // namespace

const Grammar slurm_srun{.name = "Slurm's srun",
                         .options = srun_options,
                         .labels = rank_labels,
                         .variables = srun_variables,
                         .help = Help::loose,
                         .spelling = Spelling::getopt,
                         .abbreviates = true,
                         .ends_options = true,
                         .searches_here = true};

const Grammar lsf_jsrun{.name = "jsrun",
                        .options = jsrun_options,
                        .labels = rank_labels,
                        .spelling = Spelling::getopt,
                        .abbreviates = true,
                        .ends_options = true,
                        .searches_here = true,
                        .has_one_part = true,
                        .one_rank_per_group = true};

const Grammar llnl_lrun{.name = "lrun",
                        .options = lrun_options,
                        .inherited = jsrun_options,
                        .labels = rank_labels,
                        .spelling = Spelling::getopt,
                        .abbreviates = true,
                        .ends_options = true,
                        .searches_here = true,
                        .has_one_part = true};

const Grammar flux_run{.name = "flux run",
                       .options = flux_options,
                       .subcommand = "run",
                       .labels = rank_labels,
                       .help = Help::exact,
                       .help_arguments = "run --help",
                       .spelling = Spelling::getopt,
                       .abbreviates = true,
                       .ends_options = true,
                       .has_one_part = true};

const Grammar cray_aprun{.name = "aprun",
                         .options = aprun_options,
                         .spelling = Spelling::mixed,
                         .ends_options = true,
                         .searches_here = true,
                         .copies_program = true};

const Grammar pals_mpiexec{.name = "PALS's mpiexec",
                           .options = pals_options,
                           .labels = pals_labels,
                           .variables = pals_variables,
                           .help = Help::loose,
                           .spelling = Spelling::mixed,
                           .ends_options = true,
                           .searches_here = true,
                           .shares_search_path = true,
                           .copies_program = true};

const Grammar apptainer_main{.name = "apptainer",
                             .options = apptainer_main_options,
                             .help = Help::exact,
                             .spelling = Spelling::getopt,
                             .has_one_part = true};

const Grammar apptainer_exec{.name = "apptainer exec",
                             .options = apptainer_exec_options,
                             .help = Help::exact,
                             .help_arguments = "exec --help",
                             .spelling = Spelling::getopt,
                             .ends_options = true,
                             .has_one_part = true};

}  // namespace mpimedic::launch
