foreach(editor vscode vim)
  add_test(NAME editors.${editor}
           COMMAND /usr/bin/python3 -B ${CMAKE_CURRENT_SOURCE_DIR}/check_colours.py ${editor})
endforeach()
set_tests_properties(editors.vim PROPERTIES SKIP_RETURN_CODE 77)
