# `make rpm` defines these four. Without them, the build is for the nginx of nginx-mod-devel.
%{!?coldgate_version: %global coldgate_version 0.1.0}
%{!?coldgate_release: %global coldgate_release 1}
%{!?nginx_version: %global nginx_version %{_nginx_abiversion}}
%{!?nginx_source: %global copy_nginx_source 1}

# Where Fedora and RHEL keep modules, for systems that lack nginx-mod-devel's macros.
%{!?nginx_moddir: %global nginx_moddir %{_prefix}/lib64/nginx/modules}
%{!?nginx_modconfdir: %global nginx_modconfdir %{_datadir}/nginx/modules}

# The codecs are compiled as they are tested and measured, and not again with the distribution's flags.
%undefine _auto_set_build_flags
%global debug_package %{nil}
%global _build_id_links none
%global module ngx_http_coldgate_module.so
%global run_make env -u SOURCE_DATE_EPOCH make NGINX_SOURCE="%{?nginx_source}%{!?nginx_source:$PWD/nginx-source}"

Name:           nginx-mod-http-coldgate
Version:        %{coldgate_version}
Release:        %{coldgate_release}%{?dist}
Summary:        Cold cache key gate and image resizer for nginx
# coldgate's own licence, and then those of what is linked in. The file "copyright" has them all.
License:        BSD-2-Clause AND Apache-2.0 AND BSD-3-Clause AND BSL-1.0 AND IJG AND ISC AND MIT AND Unicode-3.0 AND Zlib
Source0:        coldgate-%{version}.tar.gz
ExclusiveArch:  x86_64 aarch64

BuildRequires:  cargo >= 1.88
BuildRequires:  clang-devel
BuildRequires:  cmake
BuildRequires:  gcc-c++
BuildRequires:  make
BuildRequires:  meson
BuildRequires:  nasm
BuildRequires:  nginx
BuildRequires:  nginx-mod-devel
BuildRequires:  ninja-build
BuildRequires:  perl
Requires:       nginx(abi) = %{nginx_version}
Recommends:     ca-certificates

%description
coldgate protects an origin from many distinct cache misses at once. Each
cold key takes a slot, and the excess waits briefly and is then served stale
or refused. Cache hits are never limited.

It also resizes, crops and converts images inside nginx. The coldgate command
applies the same transforms to files.

%prep
%setup -q -n coldgate-%{version}
# nginx's configure writes into its own directory.
%{?copy_nginx_source:cp -a %{_nginx_srcdir} nginx-source}

%build
%{run_make} build

%install
%{run_make} install DESTDIR="%{buildroot}" PREFIX=%{_prefix} MODULE_DIR=%{nginx_moddir} DOC_DIR=%{_docdir}/%{name}
chmod 755 "%{buildroot}%{nginx_moddir}/%{module}"
strip --strip-unneeded "%{buildroot}%{nginx_moddir}/%{module}" "%{buildroot}%{_bindir}/coldgate"
install -d "%{buildroot}%{nginx_modconfdir}"
echo 'load_module "%{nginx_moddir}/%{module}";' >"%{buildroot}%{nginx_modconfdir}/mod-http-coldgate.conf"

%posttrans
# A reload loads the module into an nginx that lacks it, but never replaces one that is loaded.
if [ -s /run/nginx.pid ] && grep -qs '/%{module}.* (deleted)$' "/proc/$(cat /run/nginx.pid)/maps"; then
    { nginx -t -q && nginx-upgrade; } ||
        echo "nginx is still running the previous coldgate module. Restart it to use the new one." >&2
else
    systemctl reload nginx.service >/dev/null 2>&1 || :
fi

%files
%{_bindir}/coldgate
%{_mandir}/man1/coldgate.1*
%{_datadir}/bash-completion/completions/coldgate
%{_datadir}/zsh/site-functions/_coldgate
%{_datadir}/fish/vendor_completions.d/coldgate.fish
%{nginx_moddir}/%{module}
%{nginx_modconfdir}/mod-http-coldgate.conf
%dir %{_docdir}/%{name}
%license %{_docdir}/%{name}/copyright
%license %{_docdir}/%{name}/COPYRIGHT-library.html
%doc %{_docdir}/%{name}/*.md
%doc %{_docdir}/%{name}/*.svg
%doc %{_docdir}/%{name}/*/

%changelog
* Sat Jan 02 2027 The coldgate project <maintainer@coldgate.invalid> - 0.1.0-1
- Built from coldgate's own tree. Its changes are in CHANGELOG.md.
