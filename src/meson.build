# Each .pyx is translated once. Its C is then compiled once for each variant, and each variant's
# modules are linked into one library, which kmeanspp_fast/_kernels/__init__.py loads. The modules
# in core/ use no vectors, so they make one library that serves every variant.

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

package_folder = 'kmeanspp_fast/_kernels'
sources = run_command(list_sources, '.', '*.pxd', '*.pyx', check: true).stdout().splitlines()
layers = []
c_files = []
foreach path : sources
  if path.endswith('.pyx')
    layers += fs.parent(path)
    c_files += fs.stem(path) + '.c'
  endif
endforeach

translated = custom_target(
  'translate',
  output: c_files,
  depend_files: sources,
  command: [
    python, files('../tools/translate.py'), meson.current_source_dir(), '@OUTDIR@',
    get_option('boundscheck').to_string(),
  ],
)
custom_target(
  output: 'sources.sha256',
  depend_files: [sources, 'core/simd.h'],
  command: [python, files('..' / package_folder / 'fingerprint.py'), meson.current_source_dir()],
  capture: true,
  install: true,
  install_dir: py.get_install_dir() / package_folder,
  install_tag: 'python-runtime',
)

core_modules = []
vector_modules = []
foreach index : range(layers.length())
  if layers[index] == 'core'
    core_modules += translated[index]
  else
    vector_modules += translated[index]
  endif
endforeach

libraries = {'common': [core_modules, []]}
foreach variant : variants
  libraries += {variant: [vector_modules, variant_flags[variant]]}
endforeach

foreach name, library : libraries
  py.extension_module(
    name,
    library[0],
    c_args: c_args + library[1],
    c_pch: 'core/precompiled.h',
    include_directories: 'core',
    dependencies: [openmp, cc.find_library('m', required: false)],
    limited_api: '3.14',
    install: true,
    subdir: package_folder,
  )
endforeach
