" SELinux policies also end in .te. Unlike :setfiletype, this replaces a type that is already set.
autocmd BufNewFile,BufRead *.te setlocal filetype=stridegen
