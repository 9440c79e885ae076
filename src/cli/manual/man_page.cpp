// mpimedic(1), in the man macros.
#include <fmt/core.h>

#include "cli/manual/manual.hpp"

namespace mpimedic::cli {
namespace {

constexpr const char* man_description = R"(.SH DESCRIPTION
mpimedic makes an MPI program that passes GPU buffers run, unmodified, on an MPI that cannot read GPU memory,
and says why a job died or hung.
It needs no recompiling and no root.
The guard, a preloaded library, copies each GPU buffer, straight to its receiver or through host memory,
and watches the rank.
.PP
All commands report in one form: the cause, how certain it is, the evidence, and the fix for this MPI.
)";

constexpr const char* man_ending = R"(.TP
.B NO_COLOR
If it is not empty, nothing is printed in colour.
Colour is used only on a terminal in any case.
.TP
.B LD_PRELOAD
With
.I PREFIX/lib/libmpimedic.so
in it, the guard runs without the command, and reads the variables of
.BR exec .
.TP
.BR MPIMEDIC_DIRECT_FROM ", " MPIMEDIC_SHARED_GPU_IPC_FROM
The sizes from which a message is copied straight to its receiver (32K),
and from which that uses IPC between ranks that share a GPU (4M).
.TP
.B MPIMEDIC_SITE_GPU
The mode of a guard that was preloaded without the command, as by a site's module file.
.B MPIMEDIC_GPU
beats it.
.TP
.B MPIMEDIC_OFF
If it is 1, or if
.I \(ti/.config/mpimedic/off
exists, the module file does not preload the guard.
.SH FILES
.TP
.I PREFIX/etc/mpimedic/rules.d
A site's rules: its own causes and fixes.
.TP
.IR \(ti/.cache/mpimedic/profiles ", " PREFIX/etc/mpimedic/profiles
What
.B check
has proven, for
.BR \-\-gpu=auto .
.TP
.I PREFIX/share/mpimedic/report.schema.json
The JSON Schema of the reports.
.TP
.I PREFIX/share/doc/mpimedic
The manual, with the limits and what is tested on what.
.SH SEE ALSO
.BR ctest (1),
.BR mpiexec (1),
.BR srun (1)
)";

// So that what is shown can be pasted into a shell, and no text is taken for a request.
std::string roff(std::string_view text) {
  std::string escaped = "\\&";
  for (const char c : text) {
    switch (c) {
      case '\\': escaped += "\\e"; break;
      case '-': escaped += "\\-"; break;
      case '\'': escaped += "\\(aq"; break;
      case '"': escaped += "\\(dq"; break;
      case '~': escaped += "\\(ti"; break;
      default: escaped += c;
    }
  }
  return escaped;
}

std::string man_term(std::string_view name, const ValueKind& value) {
  const std::string operand = value.name != nullptr ? fmt::format(" \\fI{}\\fR", roff(value.name)) : "";
  return fmt::format("\\fB{}\\fR{}", roff(name), operand);
}

std::string man_section(const CommandManual& manual) {
  const CommandHelp& help = manual.help;
  std::string text = fmt::format(".SS mpimedic {}\n{}\n", help.name, roff(help.description));
  for (const OptionHelp& option : manual.options) {
    if (option.name.variable == nullptr) continue;
    text += fmt::format(".TP\n{}\n{}.\n[\\fB{}\\fR]\n", man_term(option.name.flag, option.value),
                        roff(option.text), option.name.variable);
  }
  text += fmt::format(".PP\nExit status: {}\n", roff(help.exit_status));
  for (const Example& example : help.examples) {
    text += fmt::format(".PP\n{}:\n.RS 2\n.nf\n{}\n.fi\n.RE\n", roff(example.purpose), roff(example.command));
  }
  return text;
}

}  // namespace

std::string man_page(const Manuals& manuals) {
  std::string text = fmt::format(".TH MPIMEDIC 1 \"\" \"{}\" \"User Commands\"\n.nh\n.ad l\n", version_line);
  text += fmt::format(".SH NAME\nmpimedic \\- {}\n.SH SYNOPSIS\n.nf\n", purpose);
  for (const CommandManual& manual : manuals) {
    text += fmt::format("\\fBmpimedic {}\\fR [\\fIOPTIONS\\fR] {}\n", manual.help.name,
                        roff(manual.help.operands));
  }
  text += fmt::format(".fi\n{}.SH COMMANDS\n", man_description);
  for (const CommandManual& manual : manuals) text += man_section(manual);
  text += ".SS About mpimedic itself\n";
  for (const PrintingCommand& command : printing_commands) {
    text += fmt::format(".TP\n\\fBmpimedic\\fR {}\n{}.\n", man_term(command.name, command.operand),
                        roff(command.summary));
  }
  for (const OptionHelp& option : {help_option, version_option}) {
    text += fmt::format(".TP\n\\fBmpimedic\\fR [\\fICOMMAND\\fR] {}\n{}.\n", man_term(option.name.flag, {}),
                        roff(option.text));
  }
  return fmt::format("{}.SH ENVIRONMENT\nEach option has the variable that is shown with it.\n{}\n{}", text,
                     roff(about_variables), man_ending);
}

}  // namespace mpimedic::cli
