add_test(NAME planted.mutants_still_apply
         COMMAND /usr/bin/python3 -B ${CMAKE_CURRENT_SOURCE_DIR}/plant.py --check)
