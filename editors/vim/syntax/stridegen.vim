" Syntax colouring for stridegen's .te files. Few words are reserved, so most rules look at a word's
" neighbours. tests/editors/ holds these rules to the same results as the TextMate grammar's.
if exists('b:current_syntax')
  finish
endif
let s:cpoptions = &cpoptions
set cpoptions&vim

syntax case match
syntax iskeyword @,48-57,_

" Colours each of the words, where the patterns `before` and `after` (both very magic) hold.
function! s:Words(group, before, words, after) abort
  execute printf('syntax match %s /\v%s<%%(%s)>%s/', a:group, a:before, join(a:words, '|'), a:after)
endfunction

syntax match stridegenComment /#.*/ contains=@Spell
syntax match stridegenString /"[^"]*"/
syntax match stridegenError +//\|/\*\|\*\*+
syntax match stridegenNumber /\v%(\w|\.)@1<!%(\d+\.?\d*|\.\d+)%([eE][+-]?\d+)?%(\w|\.)@!/
syntax match stridegenNumber /\v%(\w|\.)@1<!0[xX]%(\x*\.?\x*[pP][+-]?\d+|\x+)%(\w|\.)@!/
syntax keyword stridegenConstant true false inf nan
syntax keyword stridegenType bool i8 i16 i32 i64 u8 u16 u32 u64 f16 bf16 f32 f64

" The name after a keyword is the user's, so that `let mean[i < m]` is not a reduction.
syntax match stridegenName /\w\+/ contained
syntax match stridegenCallee /\w\+/ contained

" Items. In `let t = kernel in (t)`, none starts.
syntax match stridegenItem /\v<%(kernel|def)\ze\s+%(%(in|require)>)@!\w+\s*[(<]/
      \ nextgroup=stridegenCallee skipwhite
syntax match stridegenItem /\v<extern\s+%(kernel|function)\ze\s+\w/
      \ nextgroup=stridegenCallee skipwhite
syntax match stridegenItem /\v<%(const|type|attributes)\ze\s+\w+\s*[=:]/
      \ nextgroup=stridegenName skipwhite
syntax match stridegenItem /\v<import\ze\s*"/
syntax match stridegenItem /\v<export\ze\s+\w+\s*\=/ nextgroup=stridegenExported skipwhite
syntax match stridegenExported /\w\+/ contained nextgroup=stridegenEquals skipwhite
syntax match stridegenEquals /=/ contained nextgroup=stridegenCallee skipwhite
syntax match stridegenItem /\v<schedule\ze\s+\w+\s+on>/ nextgroup=stridegenScheduled skipwhite
syntax match stridegenScheduled /\w\+/ contained nextgroup=stridegenOn skipwhite
syntax keyword stridegenOn on contained nextgroup=stridegenDevice skipwhite
syntax keyword stridegenDevice cpu gpu contained

" Statements. `in` is a keyword between two operands. Elsewhere, as in `in[i]`, it is a name.
syntax keyword stridegenKeyword let nextgroup=stridegenName skipwhite
syntax keyword stridegenKeyword call nextgroup=stridegenCallee skipwhite
syntax keyword stridegenKeyword require update
syntax match stridegenKeyword /\v%(%(^|\w|[.)\]])\s*)@<=<in\ze%(\(|\s*$|\s+%(\w|[-.([!~#]))/
syntax match stridegenOperator /\v%(\]\s*)@<=<%(max|min)\s*\=\=@!/

" Attributes
syntax match stridegenAttribute /\v<%(out|inout)\ze\s+\w+\s*:/
syntax match stridegenAttribute /\v<strided>%(\s*[([:])@!/
call s:Words('stridegenAttribute', '',
      \ split('strides elem_offset offset_factor align layout pad_value axis_separators scope scan'),
      \ '\ze\s*\(')
call s:Words('stridegenConstant', '%(<scope\s*\(\s*)@<=', split('global texture paged'), '')

" Directives
call s:Words('stridegenPrimitive', '%(\.\s*)@<=',
      \ split('split fuse reorder vectorize unroll parallel bind inline compute_root compute_at
      \ accumulate pack transpose factor stream densify specialize prefetch overlap slide_at hoist'),
      \ '\ze\s*\(')
call s:Words('stridegenConstant', '%(\.\s*bind\s*\(\s*\w+\s*,\s*)@<=',
      \ split('block_x block_y block_z thread_x thread_y thread_z'), '')

" Expressions. Brackets that close without a `<` are a subscript, as in `mean[i]`.
call s:Words('stridegenReducer', '',
      \ split('sum prod max min any all argmax argmin mean sort argsort'),
      \ '\ze\s*\[%(%([^][<]|\[[^][]*\])*\])@!')
call s:Words('stridegenFunction', '',
      \ split('select min max clamp abs floor ceil round trunc sqrt rsqrt exp exp2 expm1 log log2
      \ log1p erf sin cos tan asin acos atan atan2 sinh cosh tanh pow fma hypot copysign isnan isinf
      \ popcount clz bitcast view ensure_compact ensure_aligned'),
      \ '\ze\s*\(')

highlight default link stridegenExported stridegenCallee
highlight default link stridegenScheduled stridegenCallee
highlight default link stridegenOn stridegenItem
highlight default link stridegenDevice stridegenConstant

highlight default link stridegenAttribute StorageClass
highlight default link stridegenCallee Identifier
highlight default link stridegenComment Comment
highlight default link stridegenConstant Constant
highlight default link stridegenError Error
highlight default link stridegenFunction Function
highlight default link stridegenItem Keyword
highlight default link stridegenKeyword Statement
highlight default link stridegenNumber Number
highlight default link stridegenOperator Operator
highlight default link stridegenPrimitive Macro
highlight default link stridegenReducer Repeat
highlight default link stridegenString String
highlight default link stridegenType Type

let b:current_syntax = 'stridegen'
let &cpoptions = s:cpoptions
unlet s:cpoptions
