# Each .pyx is translated once. Its C is then compiled once for each variant, and each variant's
# modules are linked into one library, which __init__.py loads.

modules = fs.read('modules.txt').split()  # in the order that they depend on each other
headers = [
  'simd', 'lanes', 'distances', 'copies', 'tiles', 'margins', 'rng', 'twofold', 'tallies', 'unit',
  'sparse_tiles', 'shortlists',
]

avx2 = ['-mavx2', '-mfma']
avx512 = avx2 + ['-mavx512f', '-mavx512bw', '-mavx512dq', '-mavx512vl']
variant_flags = {
  'baseline': [],
  'avx2': avx2,
  'avx512': avx512,
  'avx512vnni': avx512 + ['-mavx512vnni'],
  'neon': ['-DUSE_NEON'],
  'portable8': ['-DLANES=8', '-Wno-psabi'],
  'portable16': ['-DLANES=16', '-Wno-psabi'],
}
variants = get_option('variants')
if variants.length() == 0
  variants = {
    'x86_64': ['baseline', 'avx2', 'avx512', 'avx512vnni'],
    'aarch64': ['baseline', 'neon'],
  }.get(host_machine.cpu_family(), ['baseline'])
endif

c_args = [
  '-ffp-contract=off',  # the definition of "nearest" has no fused multiply-add
  '-fno-math-errno',
  '-fno-strict-aliasing',
  '-DCYTHON_CLINE_IN_TRACEBACK=0',
  '-DCYTHON_INLINE=inline __attribute__((always_inline))',  # kernels specialise on constants
] + cc.get_supported_arguments(
  '--param=max-completely-peeled-insns=2000',  # unrolled tiles keep their sums in registers
  '-Wno-unused-function',
)
directives = ','.join(
  'language_level=3',
  'cdivision=True',
  'boundscheck=@0@'.format(get_option('boundscheck').to_string('True', 'False')),
  'wraparound=False',
  'auto_pickle=False',
  'binding=False',
  'always_allow_keywords=False',
)

# Cython resolves relative cimports by folder, so the sources are copied into the package's.
src = meson.project_source_root() / 'src'
declarations = [fs.copyfile('__init__.py')]
foreach name : modules + headers
  if fs.exists(src / name + '.pxd')
    declarations += fs.copyfile(src / name + '.pxd')
  endif
endforeach

translated = {}
foreach name : modules + ['cpu']
  translated += {
    name: custom_target(
      input: fs.copyfile(src / name + '.pyx'),
      output: name + '.c',
      depends: declarations,
      command: [
        cython, '--module-name', 'kmeanspp_fast._kernels.' + name,
        '-I', meson.project_build_root(), '-X', directives, '@INPUT@', '-o', '@OUTPUT@',
      ],
    ),
  }
endforeach

kernels = []
foreach name : modules
  kernels += translated[name]
endforeach
libraries = {'cpu': [translated['cpu'], []]}
foreach variant : variants
  libraries += {variant: [kernels, variant_flags[variant]]}
endforeach

foreach name, library : libraries
  py.extension_module(
    name,
    library[0],
    c_args: c_args + library[1],
    include_directories: '../../src',
    dependencies: [openmp, cc.find_library('m', required: false)],
    limited_api: '3.14',
    install: true,
    subdir: 'kmeanspp_fast/_kernels',
  )
endforeach
