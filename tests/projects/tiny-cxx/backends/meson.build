project('words', 'cpp')
import('python').find_installation(pure: false).extension_module('words', 'words.cc', install: true)
