// The rows of counter_table.cpp for Ascend's hccn_tool, in the form {common name, source, rank, kWide, drivers}.
