# Writes OUTPUT, a C++ source that holds the *.toml files of the directory RULES. Run with cmake -P.
file(GLOB names RELATIVE ${RULES} ${RULES}/*.toml)
set(entries "")
foreach(name IN LISTS names)
  file(READ ${RULES}/${name} text)
  string(APPEND entries "    {\"rules/${name}\", R\"mpimedic_rules(${text})mpimedic_rules\", false},\n")
endforeach()
file(WRITE ${OUTPUT} "#include \"diagnose/rules/rules.hpp\"

std::vector<mpimedic::diagnose::RuleFile> mpimedic::diagnose::Rules::built_in_files() {
  return {
${entries}  };
}
")
